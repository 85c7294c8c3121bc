"""What every job is given: the run's places, date and settings, its engine, and its record."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.errors import UsageError, needs_extra
from firstbite.store.files import Files
from firstbite.store.forgotten import forgotten, key_bare_digests
from firstbite.store.runs import Failure, RunRecord
from firstbite.store.scratch_places import record_scratch_places

if TYPE_CHECKING:
    from firstbite.gates.suites import SuiteRunner


@dataclass(frozen=True)
class RunOptions:
    cities: Sequence[str] = ()  # Empty is all of them.
    overrides: Sequence[str] = ()
    retrain: bool = False
    is_check: bool = False  # Notes go to the record only, and even a retired starter sheet is read.
    spark_master: str | None = None  # With none, DuckDB runs the SQL.


@dataclass(frozen=True)
class RunContext:
    """Jobs write to the record and to the engine's tables. All else that they hand on is their declared output."""

    input: Files
    store: Files
    day: dt.date
    settings: Settings
    options: RunOptions
    record: RunRecord
    forgotten: frozenset[str]
    # The engine and Great Expectations take seconds to start, and some jobs need neither.
    start_engine: Callable[[], Engine]
    start_suites: Callable[[], SuiteRunner]
    keeps_tables: bool = True  # A dry run's store is thrown away, and a cluster's workers could not reach it.

    @cached_property
    def engine(self) -> Engine:
        return self.start_engine()

    @cached_property
    def suites(self) -> SuiteRunner:
        return self.start_suites()

    @property
    def passing(self) -> list[str]:
        """The cities that this run is to publish and that no check has blocked so far."""
        return [name for name, outcome in self.record.cities.items() if not outcome.blocking]

    def note(self, message: str) -> None:
        self.record.notes.append(message)
        if not self.options.is_check:
            progress.say(message)

    def warn(self, city: str, message: str) -> None:
        self.record.cities[city].warnings.append(message)
        self.note(f"{city}: {message}")

    def fail(self, failures: Iterable[tuple[Any, Failure]]) -> None:
        """Records each failure against the city that its row names, if this run is to publish that city."""
        for row, failure in failures:
            if outcome := self.record.cities.get(row["city"]):
                is_overridden = failure.check in self.options.overrides
                outcome.failures.append(failure.model_copy(update={"is_overridden": is_overridden}))

    def save_data_docs(self) -> None:
        if "suites" in vars(self):
            self.suites.write_data_docs(self.store, f"{self.record.folder}/data_docs")


@contextmanager
def open_context(
    source: Files, store: Files, day: dt.date, settings: Settings, options: RunOptions
) -> Iterator[RunContext]:
    if options.overrides:
        from firstbite.gates.suites import overridable_checks

        if unknown := sorted(set(options.overrides) - set(known := overridable_checks())):
            raise UsageError(f"{', '.join(unknown)} cannot be overridden. These can: {', '.join(known)}.")
    key_bare_digests(store)
    with ExitStack() as resources:

        def start_engine() -> Engine:
            engine = resources.enter_context(_new_engine(day, settings, options.spark_master))
            if store.names(""):  # A mistyped command should not leave a new store behind.
                record_scratch_places(store, engine.scratch_parents())
            return engine

        def start_suites() -> SuiteRunner:
            from firstbite.gates.suites import SuiteRunner

            return SuiteRunner()

        record = RunRecord(date=day)
        yield RunContext(source, store, day, settings, options, record, forgotten(store), start_engine, start_suites)


def _new_engine(day: dt.date, settings: Settings, spark_master: str | None) -> Engine:
    if spark_master is None:
        return DuckEngine(day, settings)
    with needs_extra("spark"):
        from firstbite.engines.split import SplitEngine
    return SplitEngine(day, settings, spark_master)
