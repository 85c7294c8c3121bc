"""Picks the run's cities, and blocks those whose input is late or failed its gate."""

from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    ChosenCities,
    CleanTables,
    Verdicts,
)
from firstbite.store.runs import CityOutcome
from firstbite.words import choose


@job("See whose input is ready", "run")
def wait(context: RunContext, clean: CleanTables, verdicts: Verdicts) -> ChosenCities:
    calendar = [*clean.cities, *clean.unusable_cities]
    chosen = [choose(name, calendar, "The calendar") for name in context.options.cities] or calendar
    context.record.cities = {name: CityOutcome() for name in sorted(chosen)}
    context.fail(({"city": city}, failure) for city, failure in (*clean.unusable_cities.items(), *verdicts.failures))
    return ChosenCities()
