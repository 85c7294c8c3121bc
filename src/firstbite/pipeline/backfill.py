"""Rebuilds a run of one city's days, and then its live date, whose lists rest on those days."""

import datetime as dt
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from firstbite import progress
from firstbite.config import Settings
from firstbite.errors import StoreError, UsageError
from firstbite.pipeline.backfill_result import Backfill, Day
from firstbite.pipeline.context import RunContext, RunOptions, open_context
from firstbite.pipeline.fingerprint import fingerprint
from firstbite.pipeline.outputs import GatedReleases, Published, Reports
from firstbite.pipeline.read_ahead import ReadAhead, runs_at_once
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
from firstbite.store.runs import RunRecord

MOST_DAYS = 400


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
        result.live_before = entry.live.release_id if (entry := _newest_entry(store, result.city)) else None
        with ExitStack() as resources:
            start = partial(open_context, source, store, first, settings, options)
            rebuilder = _Rebuilder(lambda: resources.enter_context(start()), reason)
            result.days = list(rebuilder.rebuild(days))
            # A nightly run may move the live date on meanwhile, from input that it read before the correction.
            while (entry := _newest_entry(store, result.city)) and entry.live.date > (
                result.live_day or result.days[-1]
            ).date:
                (result.live_day,) = rebuilder.rebuild([entry.live.date])
    if entry:
        result.live_after, result.is_held = entry.live.release_id, entry.held
    return result


def _newest_entry(store: Files, city: str) -> LogEntry | None:
    """Opens the log anew, since another run may have been the first to publish the city meanwhile."""
    return CityLog(store, city).newest()


class _Started(NamedTuple):
    shared: RunContext
    run: Run
    receipt_path: str  # Named before the input is read, so that a file which comes meanwhile is not taken for built.


class _Rebuilder:
    """Builds and publishes days in order. Meanwhile other threads read and validate the input of the next ones."""

    def __init__(self, new_context: Callable[[], RunContext], reason: str) -> None:
        self._new_context, self._reason = new_context, reason
        self._idle: list[RunContext] = []  # Their engines and suites are quicker to use again than to start.

    def rebuild(self, days: Sequence[dt.date]) -> Iterator[Day]:
        coming, started, at_once = deque(days), deque[_Started](), 1
        with ReadAhead() as reader:
            while coming or started:
                while coming and len(started) < at_once:
                    shared = self._idle.pop() if self._idle else self._new_context()
                    context = self._context_of(coming.popleft(), shared)
                    version = fingerprint(context, *context.options.cities, sorted(context.options.overrides))
                    started.append(_Started(shared, run := Run(context), path := f"{FOLDER}/{version}/publish.json"))
                    if at_once > 1 and not _built_already(context, path):
                        reader.start(run)
                shared, run, path = started.popleft()
                day = _finish(run, path, reader, is_last=not (coming or started))
                self._idle.append(shared)
                if at_once == 1 and not day.was_done:
                    at_once = runs_at_once()
                yield day

    def _context_of(self, day: dt.date, shared: RunContext) -> RunContext:
        is_on_cluster = not (shared.options.spark_master or "local").startswith("local")
        return replace(
            shared,
            day=day,
            record=RunRecord(date=day, kind="backfill", notes=[f"Backfill: {self._reason}"] * bool(self._reason)),
            forgotten=forgotten(shared.store),
            start_engine=lambda: shared.engine.start_over(day),
            start_suites=lambda: shared.suites,
            # A cluster's workers cannot reach the folder that takes a dry run's writes.
            keeps_tables=not (isinstance(shared.store, Overlay) and is_on_cluster),
        )


def _finish(run: Run, receipt_path: str, reader: ReadAhead, *, is_last: bool) -> Day:
    context, (city,) = run.context, run.context.options.cities
    progress.say(f"\n{city}, {context.day}")
    if not reader.has(run) and (release_id := _built_already(context, receipt_path)):
        return Day(date=context.day, release_id=release_id, was_done=True)
    before = _newest_entry(context.store, city)
    with recorded(context):
        reader.wait_for(run)
        run.get(GatedReleases)
        if context.passing:  # Old input that failed its gate must not close restaurants in today's feeds.
            run.get(Reports if is_last and not isinstance(context.store, Overlay) else Published)
    outcome = context.record.cities[city]
    if context.passing:
        Receipt(record=context.record, forgotten=context.forgotten).write(context.store, receipt_path)
    went_live = outcome.result == "live" and (before is None or before.live.release_id != outcome.release_id)
    return Day(date=context.day, release_id=outcome.release_id, went_live=went_live, failures=outcome.blocking)


def _built_already(context: RunContext, receipt_path: str) -> str | None:
    """Returns the release that an earlier try built from this very input, if it still stands."""
    receipt = Receipt.read(context.store, receipt_path)
    release_id = receipt.record.cities[context.options.cities[0]].release_id if receipt else None
    return release_id if release_id and _still_stands(context, release_id) else None


def _still_stands(context: RunContext, release_id: str | None) -> bool:
    """Returns whether an earlier try's release is still whole, the newest of its day, and from the model to use."""
    entry, model = _newest_entry(context.store, context.options.cities[0]), live_model(context)
    same_day = [release for release in entry.releases if release.date == context.day] if entry else []
    with suppress(StoreError):
        if same_day and same_day[-1].release_id == release_id:
            verify(context.store, same_day[-1])
            used = read_manifest(context.store, same_day[-1]).model
            return used == model if model else used.trained_through is None
    return False
