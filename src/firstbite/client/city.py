"""Follows one city's log: swaps in new releases, and keeps the last good one when the store fails."""

import logging
import threading
import time
from dataclasses import dataclass
from datetime import date

from firstbite.client.release import Release, ReleaseLoader
from firstbite.client.removals import Removals
from firstbite.errors import FirstbiteError, StoreError
from firstbite.forks import PerProcess
from firstbite.store.city_log import CityLog
from firstbite.store.formats import LogEntry, ReleaseRef
from firstbite.store.log_entries import fallbacks, release_of

logger = logging.getLogger("firstbite")
_RETRY_SECONDS = 5.0
_RELIST_SECONDS = 30.0
_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class Serving:
    """Replaced as a whole, so that a request never sees half of a swap."""

    release: Release
    removals: Removals

    @classmethod
    def of(cls, release: Release, entry: LogEntry) -> Serving:
        return cls(release, Removals(release.market.catalogue, entry))


class CityFollower:
    """Reading the log and loading a release each have a lock, so that a block never waits for a load."""

    def __init__(self, log: CityLog, loader: ReleaseLoader, pinned: date | None) -> None:
        self._log, self._loader, self._pinned = log, loader, pinned
        self._reading, self._loading = PerProcess(threading.Lock), PerProcess(threading.Lock)
        head = log.read()
        self._number, self._failed_number = head.number, 0
        self._polled = time.monotonic()
        self._read_due, self._load_due = self._polled + _RELIST_SECONDS, self._polled + _RETRY_SECONDS
        self._entry = head.entry or log.current()
        self._wanted = self._release_in(self._entry)
        self._serving = self._first_good(self._entry)
        if head.damage:
            self._warn(StoreError(head.damage), self._serving.release)

    def serving(self) -> Serving:
        """Looking for the log's next entry costs one system call, so a block holds from the very next feed.

        On S3 a look costs a request, so it is made every few seconds, and beside the feed.
        """
        seconds = self._log.files.poll_seconds
        if not seconds:
            if self._has_news():
                self._follow()
            self._load_if_due()
        elif (idle := time.monotonic() - self._polled) >= seconds:
            self._polled = time.monotonic()
            look = threading.Thread(target=self._look, name="firstbite", daemon=True)
            look.start()
            if idle > 2 * seconds:  # After a quiet spell, what is in memory may be hours old.
                look.join(_PATIENCE_SECONDS)
        return self._serving

    def refresh(self) -> None:
        with self._reading.get():
            self._read_log()
        with self._loading.get():
            self._load()

    def _look(self) -> None:
        self._follow()
        self._load_if_due()

    def _follow(self) -> None:
        """While one thread reads or loads, the others go on serving."""
        if (lock := self._reading.get()).acquire(blocking=False):
            try:
                if self._has_news():
                    self._read_log()
            except FirstbiteError as error:
                self._warn(error, self._serving.release)
            finally:
                lock.release()

    def _load_if_due(self) -> None:
        is_due = self._is_behind() and time.monotonic() >= self._load_due
        if is_due and (lock := self._loading.get()).acquire(blocking=False):
            try:
                self._load()
            finally:
                lock.release()

    def _has_news(self) -> bool:
        if time.monotonic() >= self._read_due:
            return True
        return self._number + 1 != self._failed_number and self._log.files.exists(self._log.path(self._number + 1))

    def _is_behind(self) -> bool:
        return self._wanted.release_id != self._serving.release.manifest.release_id

    def _read_log(self) -> None:
        try:
            self._read_due = 0.0  # A process that is forked before this ends must do the work itself.
            self._failed_number = self._number + 1
            number, entry, damage, _ = self._log.read()
            if entry is None:
                raise StoreError(damage or f"The log of {self._log.city} is gone from the store.")
            if damage and number == self._number:  # What was read before the damage is better than what is left.
                entry = self._entry
            self._entry, self._number, self._failed_number = entry, number, 0
            # Blocks and closures hold even if the new release turns out to be damaged.
            self._serving = Serving.of(self._serving.release, entry)
            if (wanted := self._release_in(entry)) != self._wanted:
                self._wanted, self._load_due = wanted, 0.0
            if damage:
                raise StoreError(damage)
            self._read_due = time.monotonic() + _RELIST_SECONDS
        except FirstbiteError as error:
            self._read_due = time.monotonic() + _RETRY_SECONDS
            self._warn(error, self._serving.release)

    def _load(self) -> None:
        if not self._is_behind():
            return
        try:
            release = self._loader.load(self._wanted)
        except FirstbiteError as error:
            self._load_due = time.monotonic() + _RETRY_SECONDS
            self._warn(error, self._serving.release)
        else:
            with self._reading.get():  # The log may have moved on meanwhile.
                if release.manifest.release_id == self._wanted.release_id:
                    self._serving = Serving.of(release, self._entry)

    def _release_in(self, entry: LogEntry) -> ReleaseRef:
        return release_of(entry, self._pinned) if self._pinned else entry.live

    def _first_good(self, entry: LogEntry) -> Serving:
        errors = []
        for wanted in [self._wanted, *([] if self._pinned else fallbacks(entry))]:
            try:
                release = self._loader.load(wanted)
            except StoreError as error:
                errors.append(error)
                continue
            if errors:
                self._warn(errors[0], release)
            return Serving.of(release, entry)
        raise errors[0]

    def _warn(self, error: FirstbiteError, release: Release) -> None:
        logger.warning("%s is served from release %s instead. %s", self._log.city, release.manifest.release_id, error)
