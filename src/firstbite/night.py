"""What the jobs of one run share, and the record that the run leaves."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from firstbite import progress
from firstbite.aggregate.catalogues import clean_cities, clean_restaurants
from firstbite.assemble.draft import Draft
from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.features.catalogue import Catalogue
from firstbite.gates.suites import Judge
from firstbite.learn.training import Logs, untrained_model
from firstbite.scorers.model import Model
from firstbite.store.files import Files
from firstbite.store.formats import City, ModelRef, ReleaseRef, Restaurant
from firstbite.store.runs import Failure, RunRecord


@dataclass(frozen=True)
class Asked:
    """What the caller wants of this run alone."""

    cities: Sequence[str] = ()  # Empty is all of them.
    overrides: Sequence[str] = ()
    retrain: bool = False
    is_check: bool = False  # Notes go to the record only, and even a retired starter sheet is read.


@dataclass
class Night:
    input: Files
    files: Files
    day: dt.date
    settings: Settings
    asked: Asked
    engine: Engine
    judge: Judge
    record: RunRecord

    # Filled in as the jobs go.
    unsound_days: set[tuple[str, dt.date]] = field(default_factory=set)
    trained: ModelRef | None = None
    drafts: dict[str, Draft] = field(default_factory=dict)
    staged: dict[str, ReleaseRef] = field(default_factory=dict)

    @cached_property
    def cities(self) -> dict[str, City]:
        return clean_cities(self.engine, self.settings)

    @cached_property
    def restaurants(self) -> dict[str, list[Restaurant]]:
        return clean_restaurants(self.engine)

    @cached_property
    def catalogues(self) -> dict[str, Catalogue]:
        """Of every restaurant that a city has ever had, for replaying its past."""
        return {
            name: Catalogue(city, self.restaurants[name])
            for name, city in self.cities.items()
            if self.restaurants[name]
        }

    @cached_property
    def model(self) -> Model:
        """Tonight's model. Ask only once training has had its turn."""
        return ReleaseLoader(self.files).load_model(self.trained) if self.trained else untrained_model(self.settings)

    @property
    def logs(self) -> Logs:
        return Logs(self.engine, self.settings, self.catalogues, self.unsound_days)

    @property
    def passing(self) -> list[str]:
        """The cities that this run is to publish and that no check has blocked so far."""
        return [name for name, outcome in self.record.cities.items() if not outcome.blocking]

    def note(self, message: str) -> None:
        self.record.notes.append(message)
        if not self.asked.is_check:
            progress.say(message)

    def warn(self, city: str, message: str) -> None:
        self.record.cities[city].warnings.append(message)
        self.note(f"{city}: {message}")

    def fail(self, failures: Iterable[tuple[Any, Failure]]) -> None:
        for row, failure in failures:
            if outcome := self.record.cities.get(row["city"]):
                outcome.failures.append(
                    failure.model_copy(update={"is_overridden": failure.check in self.asked.overrides})
                )
