"""A piece is a file, or part of a large Parquet file: what one worker reads by itself."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from firstbite.config import TableMapping
from firstbite.errors import NotReadyError, RejectedError, StoreError
from firstbite.ingest.cells import Cells, storable
from firstbite.ingest.header import Header
from firstbite.ingest.json_files import read_json
from firstbite.ingest.sheets import read_sheets
from firstbite.ingest.tables import Table
from firstbite.ingest.text_files import as_text, read_separated
from firstbite.store.files import Files, Stamp

STORED = "store:"  # Starts the `file` of a row that came from the store. The SQL files use it too.
PIECE_BYTES = 64_000_000
MAX_GZIP_GROWTH = 200  # Logs shrink to a tenth or so.
_ALWAYS_UNPACKED = 100_000_000
_BATCH_ROWS = 2**18
_DAMAGE = (
    OSError,
    OverflowError,
    EOFError,
    UnicodeError,
    zlib.error,
    csv.Error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


@dataclass(frozen=True)
class Piece:
    source: Files
    table: Table
    mapping: TableMapping
    path: str
    stamp: Stamp
    number: int = 0
    out_of: int = 1
    is_stored: bool = False  # A part of the store's own tables, and not of the input.

    @property
    def file(self) -> str:
        return STORED * self.is_stored + storable(self.path)

    def read(self) -> Iterator[Cells]:
        """Ends in an error if the file is no longer the one that was listed, so nothing read from it is kept."""
        header = Header(self.source.where(storable(self.path)), self.table, self.mapping)
        try:
            with opened(self.source, self.path, self.stamp) as stream:
                match file_format(self.path):
                    case "parquet":
                        yield from self._read_parquet(stream, header)
                    case "xlsx":
                        yield from read_sheets(stream, header)
                    case "jsonl" | "json":
                        yield from read_json(as_text(stream, header.where), header)
                    case _:
                        yield from read_separated(as_text(stream, header.where), header)
        except RejectedError as error:
            self._refuse_changed()
            if self.is_stored:
                raise StoreError(
                    f"{header.where} is damaged, and the export may no longer have its rows. Restore it from a "
                    "backup, or delete it to go on without them."
                ) from error
            raise
        self._refuse_changed()

    def _refuse_changed(self) -> None:
        if self.source.walk(self.path).get(self.path) != self.stamp:
            raise NotReadyError(
                f"{self.source.where(storable(self.path))} changed while it was read. Wait for the export to end."
            )

    def _read_parquet(self, stream: IO[bytes], header: Header) -> Iterator[Cells]:
        metadata = pq.read_metadata(stream)
        schema = metadata.schema.to_arrow_schema()
        theirs = {name: schema.names[place] for name, place in header.places(schema.names).items()}
        for name in theirs.values():
            if pa.types.is_nested(getattr(kind := schema.field(name).type, "value_type", kind)):
                raise RejectedError(f"{header.where}: {name} holds objects, not values. Export it as a plain column.")
        starts = np.cumsum([1, *(metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))])
        first, end = (metadata.num_row_groups * n // self.out_of for n in (self.number, self.number + 1))
        if first == end:
            return
        wanted, line = sorted(set(theirs.values())), starts[first]
        texts = [name for name in wanted if schema.field(name).type in (pa.string(), pa.large_string())]
        file = pq.ParquetFile(
            stream, metadata=metadata, read_dictionary=texts, pre_buffer=False, page_checksum_verification=True
        )
        for batch in file.iter_batches(_BATCH_ROWS, range(first, end), wanted, use_threads=False):
            batch.validate(full=True)
            yield Cells(np.arange(len(batch)) + line, {ours: batch[name] for ours, name in theirs.items()})
            line += len(batch)


def pieces_of(source: Files, table: Table, mapping: TableMapping, path: str, stamp: Stamp) -> list[Piece]:
    """Goes by the size alone, so that a file whose pieces are all in the cache is never opened."""
    count = stamp.size // PIECE_BYTES + 1 if file_format(path) == "parquet" else 1
    return [Piece(source, table, mapping, path, stamp, number, count) for number in range(count)]


def file_format(path: str) -> str:
    return path.lower().removesuffix(".gz").rpartition(".")[2]


@contextmanager
def opened(source: Files, path: str, stamp: Stamp) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked. What a parser then finds wrong with them becomes one clear refusal."""
    where = source.where(storable(path))
    with source.open(path) as stream:
        try:
            yield cast(IO[bytes], _Gzip(stream, where, stamp.size)) if path.lower().endswith(".gz") else stream
        except UnicodeDecodeError:
            raise RejectedError(f"{where} is cut off, or not all of it is in one encoding. Save it as UTF-8.") from None
        except _DAMAGE as error:
            raise RejectedError(f"{where} is cut off, damaged or unreadable ({error}). Export it again.") from None


class _Gzip(gzip.GzipFile):
    def __init__(self, stream: IO[bytes], where: str, size: int) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self._where, self._most = where, max(_ALWAYS_UNPACKED, MAX_GZIP_GROWTH * size)

    def read1(self, size: int = -1) -> bytes:
        if self.tell() > self._most:
            raise RejectedError(
                f"{self._where} unpacks to over {MAX_GZIP_GROWTH} times its size. If that is right, give it unpacked."
            )
        return super().read1(size)
