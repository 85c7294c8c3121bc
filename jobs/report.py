"""Writes each city's launch report. A blocked city gets one too, which opens with that."""

from firstbite.night import Night
from firstbite.report.documents import documents
from firstbite.report.facts import gather
from firstbite.store.reports import report_path
from firstbite.store.simulated import is_simulated

TITLE = "Write the launch reports"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    for report in gather(night.engine, night.files, night.settings, night.cities, night.day, night.record.cities):
        for suffix, data in documents(report, is_simulated=is_simulated(night.input)).items():
            night.files.write(report_path(report.name, night.day, suffix), data)
