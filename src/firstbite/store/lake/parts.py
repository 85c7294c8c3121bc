"""A part is one Parquet file of a table. Its name is ORIGIN-DIGEST, where the digest proves its bytes."""

import base64
import datetime as dt
import hashlib
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
from pydantic import BaseModel

from firstbite.errors import LostPartError, MissingError, StoreError
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.parquet import to_parquet, to_sorted_parquet

INDEX = f"{FOLDER}/_index"  # Every night reads all of it, one kind of row at a time.
DAMAGED = f"{FOLDER}/_damaged"  # An empty file for each part that a run has found damaged.


class Part(NamedTuple):
    path: str
    size: int
    rows: int
    city: str | None = None
    day: dt.date | None = None

    @property
    def table(self) -> str:
        return self.path.split("/")[-2]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def origin(self) -> str:
        return origin_of(self.path)

    def read(self, store: Files) -> bytes:
        """A part that is damaged gets a mark, so that the next run makes it again. It stays, as it may be mended."""
        with suppress(MissingError):
            if self.name.endswith(f"-{digest(data := store.read(self.path))}.parquet"):
                return data
            with suppress(StoreError):
                store.write(f"{DAMAGED}/{self.name}", b"")
        raise LostPartError(f"{store.where(self.path)} is damaged, or went while this run needed it. Run it again.")


class StoredTable(BaseModel):
    """The parts that make up a table for one run."""

    arrow_schema: str
    parts: list[Part]

    @classmethod
    def of(cls, schema: pa.Schema, parts: list[Part]) -> StoredTable:
        return cls(arrow_schema=base64.b64encode(schema.serialize()).decode(), parts=parts)

    @property
    def columns(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.arrow_schema)))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def origin_of(path: str) -> str:
    """Returns what a part has in common with the successors that `forget` writes."""
    return path.rpartition("-")[0]


def write_part(
    store: Files, folder: str, rows: pa.Table, city: str | None, day: dt.date | None, origin: str | None = None
) -> Part:
    data = to_sorted_parquet(rows, "kind") if folder == INDEX else to_parquet(rows, quickly=rows.num_rows > 50_000)
    origin = origin or f"{day or 'part'}-{uuid.uuid4().hex[:12]}"
    store.write(path := f"{folder}/{origin}-{digest(data)}.parquet", data)
    return Part(path, len(data), len(rows), city, day)


def read_chunks(store: Files, part: Part) -> Iterator[bytes]:
    yield part.read(store)


def sound_sizes(store: Files, folder: str = FOLDER) -> dict[str, int]:
    """Returns the size of each file in the folder that no run has found damaged."""
    stamps, damaged = store.walk(folder), set(store.names(DAMAGED))
    return {path: stamp.size for path, stamp in stamps.items() if path.rpartition("/")[2] not in damaged}
