"""Follows one city's log: swaps in new releases, and keeps the last good one when the store fails."""

import logging
import threading
import time
from dataclasses import dataclass
from datetime import date

import numpy as np

from firstbite.client.release import Release, ReleaseLoader
from firstbite.errors import FirstbiteError, StoreError
from firstbite.features.arrays import Array
from firstbite.forks import PerProcess
from firstbite.store.city_log import CityLog
from firstbite.store.formats import LogEntry
from firstbite.store.log_entries import fallbacks, release_of

logger = logging.getLogger("firstbite")
_RETRY_SECONDS = 5.0
_RELIST_SECONDS = 30.0
_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class Serving:
    """Replaced as a whole, so that a request never sees half of a swap."""

    release: Release
    out_from: Array

    @classmethod
    def of(cls, release: Release, entry: LogEntry) -> Serving:
        catalogue = release.market.catalogue
        out_from = np.where(catalogue.mask(entry.blocked), -np.inf, np.inf)
        for restaurant, moment in entry.closures.items():
            if (place := catalogue.index.get(restaurant)) is not None:
                out_from[place] = min(out_from[place], moment.timestamp())
        return cls(release, out_from)


class CityFollower:
    def __init__(self, log: CityLog, loader: ReleaseLoader, pinned: date | None) -> None:
        self._log, self._loader, self._pinned = log, loader, pinned
        self._lock = PerProcess(threading.Lock)
        head = log.read()
        self._number = head.number
        self._failed_number, self._due, self._polled = 0, 0.0, time.monotonic()
        self._entry = head.entry or log.current()
        self._serving = self._first_good(self._entry)
        if head.damage:
            self._warn(StoreError(head.damage), self._serving.release)

    def serving(self) -> Serving:
        """Looking for the log's next entry costs one system call, so a block holds from the very next feed.

        On S3 a look costs a request, so it is made every few seconds, and beside the feed.
        """
        files, number = self._log.files, self._number
        if files.poll_seconds:
            self._poll(files.poll_seconds)
            return self._serving
        has_news = number + 1 != self._failed_number and files.exists(self._log.path(number + 1))
        # While one thread loads, the others go on serving.
        if (has_news or time.monotonic() >= self._due) and self._lock.get().acquire(blocking=False):
            try:
                self._follow()
            finally:
                self._lock.get().release()
        return self._serving

    def refresh(self) -> None:
        with self._lock.get():
            self._follow()

    def _poll(self, seconds: float) -> None:
        if (idle := time.monotonic() - self._polled) < seconds or not self._lock.get().acquire(blocking=False):
            return
        self._polled = time.monotonic()
        look = threading.Thread(target=self._look, name="firstbite", daemon=True)
        look.start()
        if idle > 2 * seconds:  # After a quiet spell, what is in memory may be hours old.
            look.join(_PATIENCE_SECONDS)

    def _look(self) -> None:
        try:
            if time.monotonic() >= self._due or self._log.files.exists(self._log.path(self._number + 1)):
                self._follow()
        except FirstbiteError as error:
            self._warn(error, self._serving.release)
        finally:
            self._lock.get().release()

    def _follow(self) -> None:
        try:
            self._due = 0.0  # A process that is forked before this ends must do the work itself.
            self._failed_number = self._number + 1
            number, entry, damage, _ = self._log.read()
            if entry is None:
                raise StoreError(damage or f"The log of {self._log.city} is gone from the store.")
            if damage and number == self._number:  # What was read before the damage is better than what is left.
                entry = self._entry
            self._entry, self._number, self._failed_number = entry, number, 0
            # Blocks and closures hold even if the new release turns out to be damaged.
            self._serving = Serving.of(self._serving.release, entry)
            wanted = release_of(entry, self._pinned) if self._pinned else entry.live
            if wanted.release_id != self._serving.release.manifest.release_id:
                self._serving = Serving.of(self._loader.load(wanted), entry)
            if damage:
                raise StoreError(damage)
            self._due = time.monotonic() + _RELIST_SECONDS
        except FirstbiteError as error:
            self._due = time.monotonic() + _RETRY_SECONDS
            self._warn(error, self._serving.release)

    def _first_good(self, entry: LogEntry) -> Serving:
        errors = []
        for wanted in [release_of(entry, self._pinned)] if self._pinned else [entry.live, *fallbacks(entry)]:
            try:
                release = self._loader.load(wanted)
            except StoreError as error:
                errors.append(error)
                continue
            if errors:
                self._warn(errors[0], release)
            self._due = time.monotonic() + (_RETRY_SECONDS if errors else _RELIST_SECONDS)
            return Serving.of(release, entry)
        raise errors[0]

    def _warn(self, error: FirstbiteError, release: Release) -> None:
        logger.warning("%s is served from release %s instead. %s", self._log.city, release.manifest.release_id, error)
