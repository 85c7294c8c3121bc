"""Runs a night's jobs in order, and leaves a record whatever happens."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import StoreError, UsageError
from firstbite.gates.suites import Judge, overridable_checks
from firstbite.night import Asked, Night
from firstbite.store.files import Files
from firstbite.store.runs import RunRecord

NIGHTLY = ("ingest", "validate", "train", "popularity", "starters", "explore", "stage", "gate", "publish", "archive")


@contextmanager
def open_night(input_folder: Files, files: Files, day: date, settings: Settings, asked: Asked) -> Iterator[Night]:
    if unknown := sorted(set(asked.overrides) - set(overridable_checks())):
        raise UsageError(f"{', '.join(unknown)} cannot be overridden. These can: {', '.join(overridable_checks())}.")
    record = RunRecord(run_id=f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:4]}", date=day)
    with DuckEngine(day, settings) as engine, TemporaryDirectory(prefix="firstbite-") as docs:
        yield Night(input_folder, files, day, settings, asked, engine, Judge(Path(docs)), record)


def run_night(
    input_folder: Files, files: Files, day: date, settings: Settings, asked: Asked | None = None
) -> RunRecord:
    with open_night(input_folder, files, day, settings, asked or Asked()) as night:
        try:
            run_jobs(NIGHTLY, night)
        except BaseException as error:
            night.record.error = str(error) or type(error).__name__
            # The first failure is the one to report. And a mistyped command should not leave a new store behind.
            with suppress(StoreError):
                if files.names(""):
                    night.record.save(files)
            raise
    night.record.save(files)
    return night.record


def run_jobs(jobs: Sequence[str], night: Night) -> None:
    for name in jobs:
        _run_job(name, night)


def _run_job(name: str, night: Night) -> None:
    job = import_module(f"firstbite.jobs.{name}")
    if job.NEEDS_A_PASSING_CITY and not night.passing:
        return
    started = time.perf_counter()
    with progress.step(job.TITLE):
        job.run(night)
    night.record.seconds[name] = round(time.perf_counter() - started, 2)
