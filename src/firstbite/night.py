"""What the jobs of one run share, and the record that the run leaves."""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from firstbite import progress
from firstbite.aggregate.catalogues import clean_cities, clean_restaurants
from firstbite.aggregate.markets import MarketFitter
from firstbite.aggregate.vantages import fetch_sums
from firstbite.assemble.draft import Draft
from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import passing_over_damage
from firstbite.features.catalogue import Catalogue
from firstbite.gates.overrides import FailedCheck, vouched_for
from firstbite.ingest.daily.kept import KeptDay, load_impressions
from firstbite.launch.starter_sheet import read_sheet, rows_of
from firstbite.learn.specs import recipe
from firstbite.learn.training import Logs, untrained_model
from firstbite.scorers.model import CityModel, Model
from firstbite.scratch import scratch_folder
from firstbite.store.files import Files
from firstbite.store.formats import City, ModelRef, ReleaseRef, Restaurant
from firstbite.store.model_log import Attempt, ModelLog, Rival
from firstbite.store.runs import CityOutcome, Failure, RunRecord
from firstbite.words import choose

if TYPE_CHECKING:
    from firstbite.gates.profiles import DayProfiles
    from firstbite.gates.suites import Judge
    from firstbite.gates.vegetarians import Loss


@dataclass(frozen=True)
class Asked:
    """What the caller wants of this run alone."""

    cities: Sequence[str] = ()  # Empty is all of them.
    overrides: Sequence[str] = ()
    retrain: bool = False
    is_check: bool = False  # Notes go to the record only, and even a retired starter sheet is read.
    spark_master: str | None = None  # With none, DuckDB runs the SQL.


@dataclass
class Night:
    input: Files
    files: Files
    day: dt.date
    settings: Settings
    asked: Asked
    start_engine: Callable[[], Engine]
    resources: ExitStack  # Closed when the run ends.
    record: RunRecord
    forgotten: frozenset[str]

    has_store: bool = True  # A rehearsal's is thrown away, and a cluster's workers could not reach it.

    # Filled in as the jobs go.
    kept_days: list[KeptDay] | None = None  # With no store, the impressions are in the engine.
    challenger: Attempt | None = None
    trained: ModelRef | None = None  # The model of tonight's releases.
    drafts: dict[str, Draft] = field(default_factory=dict)
    staged: dict[str, ReleaseRef] = field(default_factory=dict)
    lost_vegetarians: dict[str, Loss] = field(default_factory=dict)

    # The engine and the judge take seconds to start, and some steps need neither.
    @cached_property
    def engine(self) -> Engine:
        return self.start_engine()

    @cached_property
    def judge(self) -> Judge:
        from firstbite.gates.suites import Judge

        return Judge(self.resources.enter_context(scratch_folder()))

    @cached_property
    def day_profiles(self) -> DayProfiles:
        from firstbite.gates.profiles import DayProfiles

        return DayProfiles(self.engine, self.settings, self.cities, self.day)

    @cached_property
    def failed_checks(self) -> set[FailedCheck]:
        """Every city's days that fail a check, each with that check."""
        from firstbite.gates.profiles import unread_files

        lacking, failed = [city for city, _ in unread_files(self.engine, self.cities)], set()
        for log, days in self.day_profiles.of(self.cities).items():
            failures = self.judge.failures(log, days, documented=False)
            failed |= {(row["city"], row["day"].date(), failure.check) for row, failure in failures}
            # Nobody knows which days an unread file held.
            unread = days[days.city.isin(lacking)]
            failed |= {(row.city, row.day.date(), f"{log}.unreadable") for row in unread.itertuples()}
        # With no impressions, a day's orders are as good as those of a company that keeps none.
        return {(city, day, check) for city, day, check in failed if check != "impressions.stale"}

    @cached_property
    def unsound_days(self) -> set[tuple[str, dt.date]]:
        """The days that no model may learn from."""
        return {(city, day) for city, day, _ in self.failed_checks}

    def days_left_out(self, city: str) -> set[tuple[str, dt.date]]:
        """The earlier days that the city's lists leave out: the unsound ones that nobody has vouched for."""
        if not (unsound := {(name, day) for name, day in self.unsound_days if name == city and day < self.day}):
            return unsound
        failed = self.failed_checks
        doubted = failed - vouched_for(self.files, failed, city, self.day, self.asked.overrides)
        return unsound & {(name, day) for name, day, _ in doubted}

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
    def fitter(self) -> MarketFitter:
        """With each city's starter rows, or none for a faulty sheet. Their areas are checked later."""
        sheet, found = self.engine.rows("SELECT * FROM checked_starter_lists ORDER BY file, line"), {}
        for city, catalogue in self.catalogues.items():
            own = rows_of(city, self.cities, sheet)
            rows, mistakes = read_sheet(own, catalogue, sorted({row["area"] for row in own if row["area"]}))
            found[city] = [] if mistakes else rows
        return MarketFitter(self.settings, found)

    @cached_property
    def model(self) -> Model:
        return self.load(self.trained)

    @property
    def logs(self) -> Logs:
        return Logs(self.engine, self.settings, self.catalogues, self.unsound_days, self.load_impressions, self.fitter)

    def load_impressions(self, since: dt.date) -> None:
        """Makes the table `impressions`, from that day on. A night needs only its summaries."""
        if self.kept_days is not None:
            load_impressions(self.engine, self.files, self.kept_days, since)

    @property
    def passing(self) -> list[str]:
        """The cities that this run is to publish and that no check has blocked so far."""
        return [name for name, outcome in self.record.cities.items() if not outcome.blocking]

    def choose_cities(self, calendar: Mapping[str, CityOutcome]) -> None:
        chosen = [choose(name, calendar, "The calendar") for name in self.asked.cities] or calendar
        self.record.cities = {name: calendar[name] for name in sorted(chosen)}

    def live_model(self) -> ModelRef | None:
        """The newest model that has seen no later day, unless its files are damaged."""
        model = ModelLog(self.files).live_on(self.day)
        with passing_over_damage():
            for file in model.files.values() if model else ():
                file.read(self.files)
            return model
        return None

    def is_training_due(self, every_days: int) -> bool:
        log = ModelLog(self.files)
        if (model := log.live_on(self.day)) and not self.live_model():
            self.note(f"The files of model {model.model_id} are damaged, so a new one is trained.")
            return True
        return log.is_due(self.day, every_days, recipe(self.settings))

    def load(self, model: ModelRef | None) -> Model:
        return ReleaseLoader(self.files).load_model(model) if model else untrained_model(self.settings)

    def rivals(self) -> dict[Rival, Model]:
        """What a challenger is judged against."""
        rivals: dict[Rival, Model] = {"the live model": self.load(live)} if (live := self.live_model()) else {}
        return rivals | {"no model": untrained_model(self.settings)}

    def open_drafts(self) -> None:
        """Starts a release for each city in the engine's market tables that has a restaurant trading."""
        cities = [row["city"] for row in self.engine.rows("SELECT city FROM vantages ORDER BY vantage")]
        for vantage, (city, sums) in enumerate(zip(cities, fetch_sums(self.engine, len(cities)), strict=True)):
            trading = set(sums["restaurant_stats"]["restaurant_id"].to_pylist())
            if restaurants := [one for one in self.restaurants[city] if one.restaurant_id in trading]:
                is_whole = len(restaurants) == len(self.restaurants[city])
                catalogue = self.catalogues[city] if is_whole else Catalogue(self.cities[city], restaurants)
                with threadpool_limits(1, "blas"):  # Or a release would depend on the number of cores.
                    tables, market = self.fitter.fit(catalogue, sums, self.day)
                self.drafts[city] = Draft(vantage, tables, CityModel(self.model, market))

    def keep_data_docs(self) -> None:
        """Stores the Data Docs of what this process judged."""
        for path, data in self.judge.data_docs() if "judge" in vars(self) else ():
            self.files.write(f"{self.record.folder}/data_docs/{path}", data)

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
