"""The record that each run leaves in private/runs/."""

import datetime as dt
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from firstbite.errors import NotReadyError, RejectedError, StoreError
from firstbite.store.files import Files

FOLDER = "private/runs"


class Finding(BaseModel):
    """One thing that is wrong with some rows, and the first place where it is."""

    reason: str
    rows: int
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, row {self.line}{f' and {self.rows - 1:,} more' if self.rows > 1 else ''}: {self.reason}"


class Counts(BaseModel):
    """rows_in = kept + duplicates + set_aside"""

    rows_in: int
    kept: int
    duplicates: int
    set_aside: int
    reasons: list[Finding]
    warnings: list[Finding]  # Values that were read as unknown. Their rows are kept.

    def __str__(self) -> str:
        parts = f"{self.kept:,} kept + {self.duplicates:,} duplicates + {self.set_aside:,} set aside"
        return f"{self.rows_in:,} rows = {parts}"


class Failure(BaseModel):
    check: str
    message: str
    may_pass_later: bool = False  # The input may simply not be there yet.
    is_overridden: bool = False


class CityOutcome(BaseModel):
    result: Literal["live", "held", "stored", "blocked"] = "blocked"
    release_id: str | None = None
    live_release_id: str | None = None
    failures: list[Failure] = []
    warnings: list[str] = []  # They need a person, but stop nothing.
    exploration_warnings: list[str] = []  # Apart, since the report tells these itself, with names and a remedy.
    sheet_mistakes: list[str] = []

    @property
    def blocking(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.is_overridden]


class RunRecord(BaseModel):
    run_id: str = Field(default_factory=lambda: f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:4]}")
    kind: Literal["night", "training", "backfill", "input"] = "night"
    read_in: str | None = None  # Another run's folder, where that one read and judged the input for this one.
    date: dt.date
    error: str | None = None
    cities: dict[str, CityOutcome] = {}
    tables: dict[str, Counts] = {}
    seconds: dict[str, float] = {}
    notes: list[str] = []

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.run_id}"

    @property
    def is_blocked(self) -> bool:
        """Whether it has cities, and none of them may go on."""
        return bool(self.cities) and all(outcome.blocking for outcome in self.cities.values())

    @property
    def exit_code(self) -> int:
        failures = [failure for outcome in self.cities.values() for failure in outcome.blocking]
        if not failures:
            return 0
        return (NotReadyError if all(failure.may_pass_later for failure in failures) else RejectedError).exit_code

    def save(self, files: Files) -> None:
        files.write(f"{self.folder}/run.json", self.model_dump_json(indent=2).encode())


def recent_runs(files: Files) -> Iterator[RunRecord]:
    """Newest first. A reader with no access to private/ gets none, and a run that was killed left none."""
    with suppress(StoreError):
        for name in reversed(files.names(FOLDER)):
            with suppress(StoreError, ValueError):
                yield RunRecord.model_validate_json(files.read(f"{FOLDER}/{name}/run.json"))
