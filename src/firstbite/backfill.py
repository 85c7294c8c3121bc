"""Rebuilds a run of one city's days, and then its live date, whose lists rest on those days."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import BaseModel

from firstbite import progress
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import NotReadyError, RejectedError, StoreError, UsageError
from firstbite.gates.suites import Judge
from firstbite.keys import work_key
from firstbite.night import Asked, Night
from firstbite.runner import BUILDING, CLOSING, READING, TRAINING, open_night, recorded, run_jobs, start_engine
from firstbite.scratch import scratch_folder
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.folder import Folder
from firstbite.store.formats import LogEntry
from firstbite.store.overlay import Overlay
from firstbite.store.releases import verify
from firstbite.store.runs import Failure
from firstbite.workspace import FOLDER

MOST_DAYS = 400


class Day(BaseModel):
    date: dt.date
    release_id: str | None = None
    was_done: bool = False  # An earlier try built it from this very input.
    went_live: bool = False
    failures: list[Failure] = []  # Those that blocked it.


class Backfill(BaseModel):
    city: str
    is_dry_run: bool
    days: list[Day] = []
    live_day: Day | None = None  # Where the live date is after the last day, and so was rebuilt too.
    live_before: str | None = None
    live_after: str | None = None
    is_held: bool = False

    @property
    def live_changed(self) -> bool:
        """By this backfill, and not by a run beside it."""
        return any(day.went_live for day in (*self.days, self.live_day) if day)

    @property
    def exit_code(self) -> int:
        failures = [failure for day in self.days for failure in day.failures]
        # An export of old days alone may well stop short of the live date.
        if self.live_day and not any(failure.may_pass_later for failure in self.live_day.failures):
            failures += self.live_day.failures
        if not failures:
            return 0
        return (NotReadyError if all(failure.may_pass_later for failure in failures) else RejectedError).exit_code

    def summary(self) -> str:
        """In plain words, for whoever asked for it."""
        built = [day for day in self.days if not day.failures]
        span = f"{len(built)} of {len(self.days)} day(s) from {self.days[0].date} to {self.days[-1].date}"
        was = "would be" if self.is_dry_run else "were"
        lines = [f"{'Dry run, so nothing was changed. ' * self.is_dry_run}{self.city}: {span} {was} rebuilt."]
        if done := sum(day.was_done for day in built):
            lines.append(f"{done} of them had been built from this very input already.")
        for day in (*self.days, self.live_day):
            if day and day.failures:
                name = f"The live date, {day.date}," if day is self.live_day else str(day.date)
                lines.append(f"{name} could not be rebuilt: {' '.join(one.message for one in day.failures)}")
        if self.live_changed:
            change = "would change" if self.is_dry_run else "changed"
            lines.append(f"The live release {change}: from {self.live_before or 'none'} to {self.live_after}.")
        else:
            change = "would not change" if self.is_dry_run else "did not change"
            why = " The city is held until someone runs `firstbite resume`." * self.is_held
            lines.append(f"The live release {change}: it is {self.live_after or 'still missing'}.{why}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Backfiller:
    source: Files
    files: Files
    settings: Settings
    asked: Asked  # With the one city, as the calendar spells it.
    reason: str

    def run(self, first: dt.date, last: dt.date, *, dry_run: bool) -> Backfill:
        count = (last - first).days + 1
        if count < 1:
            raise UsageError(f"--from {first} is after --to {last}. Swap them.")
        if count > MOST_DAYS:
            raise UsageError(f"That is {count:,} days, and a backfill takes at most {MOST_DAYS}. Check the years.")
        result = Backfill(city=self.asked.cities[0], is_dry_run=dry_run)
        days = [first + dt.timedelta(n) for n in range(count)]
        with scratch_folder() as scratch, start_engine(first, self.settings, self.asked.spark_master) as engine:
            filler = replace(self, files=Overlay(self.files, Folder(scratch / "store"))) if dry_run else self
            filler._fill(days, engine, Judge(scratch / "docs"), result)
        return result

    def _fill(self, days: list[dt.date], engine: Engine, judge: Judge, result: Backfill) -> None:
        result.live_before = entry.live.release_id if (entry := self._entry()) else None
        result.days = [self._rebuild(day, engine, judge, is_last=day == days[-1]) for day in days]
        # A nightly run may move the live date on meanwhile, from input that it read before the correction.
        while (entry := self._entry()) and entry.live.date > (result.live_day or result.days[-1]).date:
            result.live_day = self._rebuild(entry.live.date, engine, judge, is_last=True)
        if entry:
            result.live_after, result.is_held = entry.live.release_id, entry.held

    def _entry(self) -> LogEntry | None:
        return CityLog(self.files, self.asked.cities[0]).newest()

    def _rebuild(self, day: dt.date, engine: Engine, judge: Judge, *, is_last: bool) -> Day:
        progress.say(f"\n{self.asked.cities[0]}, {day}")
        with open_night(self.source, self.files, day, self.settings, self.asked) as night:
            # A cluster's workers cannot reach the folder that takes a dry run's writes.
            is_dry_run = isinstance(self.files, Overlay)
            night.has_store = not (is_dry_run and self.asked.spark_master)
            engine.start_over(day)
            night.engine, night.judge = engine, judge
            marker = self._marker(night)
            if release_id := self._finished(night, marker):
                return Day(date=day, release_id=release_id, was_done=True)
            night.record.kind, before = "backfill", self._entry()
            night.record.notes += [f"Backfill: {self.reason}"] * bool(self.reason)
            with recorded(night, with_data_docs=False):
                run_jobs((*READING, *TRAINING, *BUILDING), night)
                if night.passing:  # Old input that failed its gate must not close restaurants in today's feeds.
                    run_jobs(CLOSING if is_last and not is_dry_run else CLOSING[:1], night)
            (outcome,) = night.record.cities.values()
            if outcome.release_id and not outcome.blocking:
                self.files.write(marker, f"{outcome.release_id} {night.trained and night.trained.model_id}".encode())
        is_new = before is None or before.live.release_id != outcome.release_id
        went_live = outcome.result == "live" and is_new
        return Day(date=day, release_id=outcome.release_id, went_live=went_live, failures=outcome.blocking)

    def _marker(self, night: Night) -> str:
        return f"{FOLDER}/backfill-{work_key(night, self.asked.cities[0], sorted(self.asked.overrides))}"

    def _finished(self, night: Night, marker: str) -> str | None:
        """The release that an earlier try built, if it is still whole, in the log, and from the model to use."""
        with suppress(StoreError):
            release_id, _, model_id = self.files.read(marker).decode().partition(" ")
            entry, model = self._entry(), night.live_model()
            same_day = [one for one in entry.releases if one.date == night.day] if entry else []
            if same_day and same_day[-1].release_id == release_id and model_id == str(model and model.model_id):
                verify(self.files, same_day[-1])
                return release_id
        return None
