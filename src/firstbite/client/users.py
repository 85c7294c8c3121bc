"""Loads what is stored about a user when they ask for a feed, a bucket at a time, into a cache of bounded size."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary, ref

import pyarrow as pa

from firstbite.client.upgrade import upgraded_histories
from firstbite.errors import FirstbiteError, StoreError, UnreachableError
from firstbite.features.market import Market
from firstbite.features.user_store import USER_TABLES, RowsByUser, UserStore
from firstbite.forks import PerProcess
from firstbite.store.files import Files
from firstbite.store.formats import FileRef, UserBuckets
from firstbite.store.parquet import from_parquet
from firstbite.store.user_buckets import bucket_of

logger = logging.getLogger("firstbite")
CACHE_MB = 150
_SMALL_BUCKETS = 16  # A table of no more is read with its release, and so outlasts any failure of the store.
_RETRY_SECONDS = 5.0


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


class StoredUser(NamedTuple):
    user_store: UserStore  # The user's bucket.
    lacks_profile: bool = False  # Its file cannot be read, so their diet is not known.
    lacks_history: bool = False


class BucketCache:
    """One for all of a client's cities. A hash spreads requests evenly over buckets, so the oldest simply goes."""

    def __init__(self, files: Files, megabytes: float = CACHE_MB, *, preload: bool = False) -> None:
        self.files, self.preloads, self._most_bytes = files, preload, megabytes * 1e6
        self.nbytes, self.unreachable_until = 0, 0.0
        self._held: deque[tuple[ref[_Buckets[Any]], int, int]] = deque()
        self._lock = PerProcess(threading.Lock)
        self._profiles: WeakValueDictionary[tuple[FileRef | None, ...], _Buckets[RowsByUser]] = WeakValueDictionary()

    def profiles(self, files: Sequence[FileRef | None]) -> _Buckets[RowsByUser]:
        """Cities share the profiles, for as long as a release holds them."""
        key = tuple(files)
        return self._profiles.get(key) or self._profiles.setdefault(key, _Buckets(self, {"profiles": files}, _profiles))

    def admit(self, owner: _Buckets[Any], bucket: int, size: int) -> bool:
        """Counts a bucket in, and drops the oldest to make room. Returns whether all fitted."""
        with self._lock.get():
            self._held.append((ref(owner), bucket, size))
            self.nbytes += size
            if self.nbytes > self._most_bytes:  # Those of a release that is no longer served have gone with it.
                self._held = deque(held for held in self._held if held[0]())
                self.nbytes = sum(size for *_, size in self._held)
            has_room = self.nbytes <= self._most_bytes
            while self.nbytes > self._most_bytes and self._held:
                holder, bucket, size = self._held.popleft()
                self.nbytes -= size
                if buckets := holder():
                    buckets.loaded.pop(bucket, None)
            return has_room


class _Buckets[T: _Sized]:
    """Tables that are cut into the same buckets, and loaded together."""

    def __init__(
        self,
        cache: BucketCache,
        files: Mapping[str, Sequence[FileRef | None]],
        decode: Callable[[Mapping[str, pa.Table]], T],
    ) -> None:
        self._cache, self._files, self._decode = cache, files, decode
        self.count = max(map(len, files.values()))
        self.loaded: dict[int, T] = {}
        self._retry_at: dict[int, float] = {}

    def preload(self) -> None:
        """Raises if a file cannot be read. Alone in its table, a bucket stays whatever its size."""
        if self.count == 1:
            self.loaded[0] = self.loaded.get(0) or self._read(0)
        elif self.count <= _SMALL_BUCKETS or self._cache.preloads:
            for bucket in range(self.count):
                if bucket not in self.loaded and not self._keep(bucket, self._read(bucket)):
                    return

    def of(self, user_id: str) -> T | None:
        """Returns the user's bucket, or None if it cannot be read."""
        bucket = bucket_of(user_id, self.count)
        if (contents := self.loaded.get(bucket)) is not None:
            return contents
        if time.monotonic() < max(self._cache.unreachable_until, self._retry_at.get(bucket, 0)):
            return None
        try:
            self._keep(bucket, contents := self._read(bucket))
        except FirstbiteError as error:
            self._retry_at[bucket] = time.monotonic() + _RETRY_SECONDS
            if isinstance(error, UnreachableError):  # Every other bucket would wait for its own timeout.
                self._cache.unreachable_until = self._retry_at[bucket]
            logger.warning("Some users' feeds are degraded, for want of their %s. %s", " and ".join(self._files), error)
        return contents

    def _read(self, bucket: int) -> T:
        files = {table: file for table, files in self._files.items() if (file := files[bucket])}
        return self._decode({table: from_parquet(file.read(self._cache.files)) for table, file in files.items()})

    def _keep(self, bucket: int, contents: T) -> bool:
        is_first = self.loaded.setdefault(bucket, contents) is contents  # Two threads may have read it at once.
        return not is_first or self._cache.admit(self, bucket, contents.nbytes)


class StoredUsers:
    """One release's users. With no buckets it knows nobody, which is how a service runs without personal/."""

    def __init__(self, market: Market, cache: BucketCache, buckets: UserBuckets | None) -> None:
        self.nobody = UserStore(market, RowsByUser(None), {})
        tables = buckets.tables if buckets else dict.fromkeys(("profiles", *USER_TABLES), _NO_FILES)
        self._profiles = cache.profiles(tables["profiles"])
        self._activity = _Buckets(cache, {name: tables[name] for name in USER_TABLES}, partial(_activity, market))
        _preload([self._profiles, self._activity])

    def find(self, user_id: str | None) -> StoredUser:
        if user_id is None:
            return StoredUser(self.nobody)
        profiles, activity = self._profiles.of(user_id), self._activity.of(user_id)
        user_store = (activity or self.nobody).with_profiles(profiles or self.nobody.profiles)
        return StoredUser(user_store, profiles is None, activity is None)


_NO_FILES: list[FileRef | None] = [None]


def _preload(tables: Iterable[_Buckets[Any]]) -> None:
    for buckets in tables:
        try:
            buckets.preload()
        except StoreError as error:
            raise without_personal(error) from error


def without_personal(error: StoreError) -> StoreError:
    return StoreError(f"{error} To serve without personal/, use Client(store, personal=False).")


def _profiles(tables: Mapping[str, pa.Table]) -> RowsByUser:
    return RowsByUser(tables.get("profiles"))


def _activity(market: Market, tables: Mapping[str, pa.Table]) -> UserStore:
    if "histories" in tables:
        tables = {**tables, "histories": upgraded_histories(tables["histories"])}
    return UserStore(market, RowsByUser(None), tables)
