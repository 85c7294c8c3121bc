"""Long work: a launch check, a night or a backfill. Each is a command that runs apart from the console."""

import json
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from firstbite.console.state import city_folder, new_id
from firstbite.errors import StoreError
from firstbite.store.files import Files
from firstbite.store.formats import Document, parse

type Kind = Literal["check", "night", "backfill", "dry run"]
type Status = Literal["running", "done", "go", "no-go", "failed", "stopped", "interrupted"]

_SILENCE = timedelta(seconds=90)  # A worker writes every few seconds for as long as it lives.
_KEPT = 50  # For each city.
_TITLES = {"check": "Launch check", "night": "Night", "backfill": "Backfill", "dry run": "Trial backfill"}
_STEP = re.compile(r"^ *([\d.]+) s  (.+)$", re.MULTILINE)


class Job(Document):
    job_id: str
    kind: Kind
    city: str
    user: str
    first_day: date | None = None
    last_day: date | None = None
    started_at: datetime
    seen_at: datetime
    exit_code: int | None = None
    was_stopped: bool = False
    stdout: str = ""
    stderr: str = ""

    @property
    def path(self) -> str:
        return job_path(self.city, self.job_id)

    @property
    def stop_path(self) -> str:
        return self.path.removesuffix(".json") + ".stop"

    @property
    def title(self) -> str:
        days = " to ".join(dict.fromkeys(f"{day:%-d %B %Y}" for day in (self.first_day, self.last_day) if day))
        return f"{_TITLES[self.kind]} of {days}" if days and self.kind != "check" else _TITLES[self.kind]

    @property
    def status(self) -> Status:
        if self.exit_code is None:
            return "running" if datetime.now(UTC) - self.seen_at < _SILENCE else "interrupted"
        if self.was_stopped:
            return "stopped"
        if self.kind == "check" and f"{self.city}: no-go" in self.stdout:
            return "no-go"
        return "failed" if self.exit_code else "go" if self.kind == "check" else "done"

    @property
    def steps(self) -> list[str]:
        """The finished steps, and in a backfill those of the day that it is on."""
        return [title for _, title in _STEP.findall(self._days[-1])]

    @property
    def day_counts(self) -> tuple[int, int] | None:
        """How many of a backfill's days are finished, and how many it has."""
        if not (self.first_day and self.last_day):
            return None
        total = (self.last_day - self.first_day).days + 1
        return min(total, max(0, len(self._days) - 2)), total

    @property
    def result(self) -> list[str]:
        """What came of it, in sentences. Never a traceback."""
        if self.exit_code not in (0, 2, 3, 4):
            return ["It stopped on a fault in firstbite, or the machine ran out of memory. Send the data team its log."]
        with suppress(ValueError, KeyError):
            return str(json.loads(self.stdout)["summary"]).splitlines()
        errors = re.findall(
            r"^Error: (.+(?:\n(?!Error: |Reports: |Data Docs: | *[\d.]+ s  ).+)*)", self.stderr, re.MULTILINE
        )
        if self.kind != "night" or errors:
            return errors
        if f"{self.city}: published" in self.stdout:
            return ["The release passed every check, and is live."]
        why = "the city is on hold" if "held" in self.stdout else "a later day is live"
        return [f"The release passed every check. It is kept, but is not live, because {why}."]

    @property
    def _days(self) -> list[str]:
        return re.split(rf"^{re.escape(self.city)}, \d{{4}}-\d\d-\d\d$", self.stderr, flags=re.MULTILINE)


def job_path(city: str, job_id: str) -> str:
    return f"{city_folder('jobs', city)}/{job_id}.json"


def read_job(store: Files, path: str) -> Job:
    return parse(Job, store.read(path), path)


def job_paths(store: Files, city: str) -> list[str]:
    """Returns the newest first."""
    folder = city_folder("jobs", city)
    return [f"{folder}/{name}" for name in reversed(store.names(folder)) if name.endswith(".json")]


def start_job(
    store: Files, kind: Kind, city: str, user: str, arguments: Sequence[str], days: tuple[date | None, date | None]
) -> Job:
    now = datetime.now(UTC)
    job = Job(
        job_id=new_id(),
        kind=kind,
        city=city,
        user=user,
        first_day=days[0],
        last_day=days[1],
        started_at=now,
        seen_at=now,
    )
    store.write(job.path, job.to_bytes())
    # In a session of its own, it carries on when the console is restarted.
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "firstbite.console.worker", store.root, job.path, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=worker.wait, daemon=True).start()
    with suppress(StoreError):
        for path in job_paths(store, city)[_KEPT:]:
            store.delete(path)
    return job
