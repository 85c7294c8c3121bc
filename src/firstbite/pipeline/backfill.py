"""Rebuilds a run of one city's days, and then its live date, whose lists rest on those days."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from firstbite import progress
from firstbite.config import Settings
from firstbite.errors import NotReadyError, RejectedError, StoreError, UsageError
from firstbite.pipeline.context import RunContext, RunOptions, open_context
from firstbite.pipeline.fingerprint import fingerprint
from firstbite.pipeline.outputs import GatedReleases, Published, Reports
from firstbite.pipeline.receipts import FOLDER, Receipt
from firstbite.pipeline.run import Run, recorded
from firstbite.pipeline.training import live_model
from firstbite.scratch import scratch_folder
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.folder import Folder
from firstbite.store.forgotten import forgotten
from firstbite.store.formats import LogEntry
from firstbite.store.overlay import Overlay
from firstbite.store.releases import read_manifest, verify
from firstbite.store.runs import Failure, RunRecord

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


def backfill(
    source: Files,
    store: Files,
    settings: Settings,
    options: RunOptions,
    first: dt.date,
    last: dt.date,
    *,
    reason: str,
    dry_run: bool,
) -> Backfill:
    """`options` has the one city, as the calendar spells it."""
    count = (last - first).days + 1
    if count < 1:
        raise UsageError(f"--from {first} is after --to {last}. Swap them.")
    if count > MOST_DAYS:
        raise UsageError(f"That is {count:,} days, and a backfill takes at most {MOST_DAYS}. Check the years.")
    result, days = Backfill(city=options.cities[0], is_dry_run=dry_run), [first + dt.timedelta(n) for n in range(count)]
    with scratch_folder() as scratch:
        store = Overlay(store, Folder(scratch)) if dry_run else store
        with open_context(source, store, first, settings, options) as context:
            result.live_before = entry.live.release_id if (entry := _newest_entry(context)) else None
            result.days = [_rebuild(context, day, reason, is_last=day == last) for day in days]
            # A nightly run may move the live date on meanwhile, from input that it read before the correction.
            while (entry := _newest_entry(context)) and entry.live.date > (result.live_day or result.days[-1]).date:
                result.live_day = _rebuild(context, entry.live.date, reason, is_last=True)
    if entry:
        result.live_after, result.is_held = entry.live.release_id, entry.held
    return result


def _newest_entry(context: RunContext) -> LogEntry | None:
    return CityLog(context.store, context.options.cities[0]).newest()


def _rebuild(shared: RunContext, day: dt.date, reason: str, *, is_last: bool) -> Day:
    """All days use the engine and the suites of `shared`, which is quicker than starting them for each."""
    (city,), is_dry_run = shared.options.cities, isinstance(shared.store, Overlay)
    progress.say(f"\n{city}, {day}")
    context = replace(
        shared,
        day=day,
        record=RunRecord(date=day, kind="backfill", notes=[f"Backfill: {reason}"] * bool(reason)),
        forgotten=forgotten(shared.store),
        start_engine=lambda: shared.engine.start_over(day),
        start_suites=lambda: shared.suites,
        # A cluster's workers cannot reach the folder that takes a dry run's writes.
        keeps_tables=not (is_dry_run and not (shared.options.spark_master or "local").startswith("local")),
    )
    path = f"{FOLDER}/{fingerprint(context, city, sorted(shared.options.overrides))}/publish.json"
    if (receipt := Receipt.read(context.store, path)) and _still_stands(
        context, receipt.record.cities[city].release_id
    ):
        return Day(date=day, release_id=receipt.record.cities[city].release_id, was_done=True)

    run, before = Run(context), _newest_entry(context)
    with recorded(context):
        run.get(GatedReleases)
        if context.passing:  # Old input that failed its gate must not close restaurants in today's feeds.
            run.get(Reports if is_last and not is_dry_run else Published)
    outcome = context.record.cities[city]
    if context.passing:
        Receipt(record=context.record, forgotten=context.forgotten).write(context.store, path)
    went_live = outcome.result == "live" and (before is None or before.live.release_id != outcome.release_id)
    return Day(date=day, release_id=outcome.release_id, went_live=went_live, failures=outcome.blocking)


def _still_stands(context: RunContext, release_id: str | None) -> bool:
    """Returns whether an earlier try's release is still whole, the newest of its day, and from the model to use."""
    entry, model = _newest_entry(context), live_model(context)
    same_day = [release for release in entry.releases if release.date == context.day] if entry else []
    with suppress(StoreError):
        if same_day and same_day[-1].release_id == release_id:
            verify(context.store, same_day[-1])
            used = read_manifest(context.store, same_day[-1]).model
            return used == model if model else used.trained_through is None
    return False
