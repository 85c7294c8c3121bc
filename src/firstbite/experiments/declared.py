"""The experiments in the settings, as a table for the SQL."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date

from firstbite.config import Experiment
from firstbite.engines import Engine
from firstbite.explore.arms import arm_hashes
from firstbite.words import did_you_mean

_NEVER = date(2999, 12, 31)
_COLUMNS: dict[str, type] = {
    "city": str,
    "experiment": str,
    "arm": str,
    "first_day": date,
    "last_day": date,
    "first_hash": str,
    "last_hash": str,
}


def unknown_cities(experiments: Mapping[str, Experiment], calendar: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each misspelt city, where a test would silently not run, with what to say about it."""
    for name, experiment in experiments.items():
        for city in experiment.cities:
            if city.lower() not in map(str.lower, calendar):
                yield city, f"The experiment {name} names it, but the calendar does not.{did_you_mean(city, calendar)}"


def put_arms(engine: Engine, experiments: Mapping[str, Experiment], cities: Iterable[str]) -> None:
    """Makes `arms`, with a row for each arm in each of these cities where its experiment runs."""
    rows = [
        (city, name, arm, experiment.first_day, experiment.last_day or _NEVER, f"{hashes[0]:08x}", f"{hashes[-1]:08x}")
        for city in cities
        for name, experiment in experiments.items()
        if experiment.runs_in(city)
        for arm, hashes in arm_hashes(experiment).items()
    ]
    engine.put("arms", _COLUMNS, rows)
