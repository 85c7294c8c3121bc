"""Sums up each city as it stands tonight."""

from datetime import date, timedelta

from firstbite.aggregate.snapshots import Snapshot, build_markets
from firstbite.aggregate.state import MarketState
from firstbite.gates.bursts import burst_warnings
from firstbite.gates.overrides import vouched_for
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    ChosenCities,
    CleanTables,
    Sums,
    Verdicts,
)


@job("Build popularity", "city")
def popularity(context: RunContext, clean: CleanTables, verdicts: Verdicts, _: ChosenCities) -> Sums:
    first_day, cities = context.day - timedelta(context.settings.popularity.history_days - 1), context.passing
    skipped = [(city, day) for city in cities for day in _days_left_out(context, verdicts, city)]
    for city, day in skipped:
        if day > context.day - timedelta(7):
            context.note(f"{city}: {day} fails its gate, so the lists leave it out until its data is corrected.")
    views = clean.logs.tables.get("views")
    state = MarketState(context.store, views, context.forgotten) if views and context.keeps_tables else None
    build_markets(context.engine, [Snapshot(city, first_day, context.day) for city in cities], skipped, state)
    for city, warning in burst_warnings(context.engine):
        context.warn(city, warning)
    return Sums(cities=cities)


def _days_left_out(context: RunContext, verdicts: Verdicts, city: str) -> list[date]:
    """Returns the city's earlier days that failed a check which nobody has vouched for."""
    if not (failed := {(name, day, check) for name, day, check in verdicts.failed_checks if name == city}):
        return []
    doubted = failed - vouched_for(context.store, failed, city, context.day, context.options.overrides)
    return sorted({day for _, day, _ in doubted if day < context.day})
