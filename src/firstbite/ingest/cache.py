"""Keeps what was made of each piece in the store, so that a night parses only new or changed files."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import islice

import duckdb
import pyarrow as pa

from firstbite.errors import StoreError
from firstbite.ingest.pieces import Piece
from firstbite.store.files import Files

FOLDER = "private/cache"
_USES = f"{FOLDER}/used"
_SPARED_SECONDS = 2 * 24 * 3600  # From one night to the next, whatever a backfill does in between.


def cache_key(piece: Piece, *settled: object) -> str:
    """Of all that the result depends on."""
    place = piece.path, piece.data_file.stamp[:2], piece.number, piece.out_of
    return digest(ascii((_code(), piece.table.name, piece.table.features, piece.mapping, place, settled)).encode())


def cached(store: Files | None, key: str, make: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    """What `make` gives, which is the same each time. It runs only if the entry is not whole.

    A part is named by its checksum, and the list of parts is written last. So racing runs cannot spoil an entry.
    """
    if store is None:
        yield from make()
        return
    folder, given = f"{FOLDER}/{key}", 0
    with suppress(StoreError, ValueError):
        for data in _stored(store, folder):
            yield data
            given += 1
        return
    yield from islice(_storing(store, folder, make()), given, None)


def mark_used(store: Files, keys: Collection[str]) -> None:
    """Call it before relying on these entries, so that no other run prunes them."""
    listing = "\n".join(sorted(keys)).encode()
    with suppress(StoreError):
        store.write(f"{_USES}/{digest(listing)}", listing)


def prune_cache(store: Files) -> None:
    """Deletes the entries that no run has written or used in the last two days."""
    since, used = time.time() - _SPARED_SECONDS, {"used"}
    for path, stamp in store.walk(_USES).items():
        if stamp.written_at < since:
            store.delete(path)
        else:
            used.update(store.read(path).decode(errors="replace").split())
    for key in set(store.names(FOLDER)) - used:
        if store.last_written(f"{FOLDER}/{key}") < since:
            store.delete(f"{FOLDER}/{key}")


def _stored(store: Files, folder: str) -> Iterator[bytes]:
    listing = store.read(f"{folder}/parts")
    names = listing.decode().split()[1:]
    if listing != _listing(folder, names):
        raise ValueError(folder)
    for name in names:
        if digest(data := store.read(f"{folder}/{name}")) != name:
            raise ValueError(name)
        yield data


def _storing(store: Files, folder: str, parts: Iterable[bytes]) -> Iterator[bytes]:
    """A store that cannot be written costs only time here. The publish will report it."""
    names = []
    for data in parts:
        names.append(digest(data))
        with suppress(StoreError):
            store.write(f"{folder}/{names[-1]}", data)
        yield data
    with suppress(StoreError):
        store.write(f"{folder}/parts", _listing(folder, names))


def _listing(folder: str, names: list[str]) -> bytes:
    return "\n".join([digest(" ".join([folder, *names]).encode()), *names]).encode()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _code() -> str:
    modules = [one for one in files("firstbite.ingest").iterdir() if one.name.endswith(".py")]
    sources = sorted(one.read_bytes() for one in [*modules, files("firstbite") / "words.py"])
    return digest(b"".join(sources) + f"{duckdb.__version__} {pa.__version__}".encode())
