"""Writes each city's launch report. A blocked city gets one too, which opens with that."""

from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    Archived,
    CleanTables,
    Reports,
)
from firstbite.report.documents import documents
from firstbite.report.facts import gather
from firstbite.store.reports import report_path
from firstbite.store.simulated import is_simulated


@job("Write the launch reports", "city", runs_when_blocked=True, reads_every_city=True)
def report(context: RunContext, clean: CleanTables, _: Archived) -> Reports:
    for facts in gather(
        context.engine, context.store, context.settings, clean.cities, context.day, context.record.cities
    ):
        for suffix, data in documents(facts, is_simulated=is_simulated(context.input)).items():
            context.store.write(report_path(facts.name, context.day, suffix), data)
    return Reports()
