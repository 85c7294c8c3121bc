"""The job graph. It runs a night's jobs in order, and leaves a record whatever happens."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from importlib import import_module

import pyarrow as pa

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.errors import FirstbiteError, UsageError, needs_extra
from firstbite.night import Asked, Night
from firstbite.store.erase import erase
from firstbite.store.files import Files
from firstbite.store.forgotten import forgotten, key_bare_digests
from firstbite.store.runs import RunRecord
from firstbite.store.scratch_places import record_scratch_places

READING = ("ingest", "launches", "validate")
TRAINING = ("train", "portability", "promote")
BUILDING = ("popularity", "starters", "explore", "stage", "gate")
CLOSING = ("publish", "archive", "report")
NIGHTLY = (*READING, *TRAINING, *BUILDING, *CLOSING)


@contextmanager
def open_night(input_folder: Files, files: Files, day: date, settings: Settings, asked: Asked) -> Iterator[Night]:
    if asked.overrides:
        from firstbite.gates.suites import overridable_checks

        if unknown := sorted(set(asked.overrides) - set(known := overridable_checks())):
            raise UsageError(f"{', '.join(unknown)} cannot be overridden. These can: {', '.join(known)}.")
    key_bare_digests(files)
    with ExitStack() as resources:

        def start() -> Engine:
            engine = resources.enter_context(start_engine(day, settings, asked.spark_master))
            if files.names(""):  # A mistyped command should not leave a new store behind.
                record_scratch_places(files, engine.scratch_parents())
            return engine

        yield Night(
            input_folder,
            files,
            day,
            settings,
            asked,
            start_engine=start,
            resources=resources,
            record=RunRecord(date=day),
            forgotten=forgotten(files),
        )


def start_engine(day: date, settings: Settings, spark_master: str | None) -> Engine:
    if spark_master is None:
        return DuckEngine(day, settings)
    with needs_extra("spark"):
        from firstbite.engines.spark import SparkEngine
    return SparkEngine(day, settings, spark_master)


def run_night(
    input_folder: Files, files: Files, day: date, settings: Settings, asked: Asked | None = None
) -> RunRecord:
    with open_night(input_folder, files, day, settings, asked or Asked()) as night, recorded(night):
        run_jobs(NIGHTLY, night)
    return night.record


@contextmanager
def recorded(night: Night, *, with_data_docs: bool = True) -> Iterator[None]:
    try:
        yield
        if with_data_docs:
            night.keep_data_docs()
    except BaseException as error:
        night.record.error = str(error) or type(error).__name__
        # The first failure is the one to report. And a mistyped command should not leave a new store behind.
        with suppress(FirstbiteError):
            if night.files.names(""):
                _leave_record(night)
        raise
    _leave_record(night)


def _leave_record(night: Night) -> None:
    if forgotten(night.files) != night.forgotten:  # This run may have stored again what was erased meanwhile.
        erase(night.files)
    night.record.save(night.files)


def run_jobs(jobs: Sequence[str], night: Night) -> None:
    for name in jobs:
        _run_job(name, night)


def _run_job(name: str, night: Night) -> None:
    started = time.perf_counter()
    job = import_module(f"firstbite.jobs.{name}")
    if job.NEEDS_A_PASSING_CITY and not night.passing:
        return
    with progress.step(job.TITLE):
        job.run(night)
    pa.default_memory_pool().release_unused()  # Or the next job's arrays come on top of what Arrow has freed.
    night.record.seconds[name] = round(time.perf_counter() - started, 2)
