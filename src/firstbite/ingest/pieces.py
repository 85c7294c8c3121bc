"""A piece is a file, or part of a large Parquet file: what one worker reads by itself."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from firstbite.config import TableMapping
from firstbite.errors import NotReadyError, RejectedError, StoreError
from firstbite.ingest.cells import Cells, storable
from firstbite.ingest.header import TITLE_ROWS, EmptyFileError, Header
from firstbite.ingest.json_files import json_records, read_json
from firstbite.ingest.lake_tables import with_partition_values
from firstbite.ingest.sheets import read_sheets, sheet_rows
from firstbite.ingest.streams import opened
from firstbite.ingest.tables import Table
from firstbite.ingest.text_files import as_text, read_separated, top_rows
from firstbite.store.files import Files, Stamp

STORED = "store:"  # Starts the `file` of a row that came from the store. The SQL files use it too.
PIECE_BYTES = 64_000_000
_BATCH_ROWS = 2**18
# A warehouse writes a part for each of its workers, even for one that had no rows.
_WAREHOUSE_PART = re.compile(r"(^|[_-])part[_-]?\d|^data_\d+_\d+_\d+|^\d{6}_\d(\.|$)|0{9}\d{3}")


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

    def header(self) -> Header:
        return Header(self.source.where(storable(self.path)), self.table, self.mapping)

    def read(self, header: Header | None = None) -> Iterator[Cells]:
        """Ends in an error if the file is no longer the one that was listed, so nothing read from it is kept."""
        header = header or self.header()
        try:
            with opened(self.source, self.path, self.stamp) as (stream, kind):
                match kind:
                    case "parquet":
                        yield from self._read_parquet(stream, header)
                    case "xlsx":
                        yield from read_sheets(stream, header)
                    case "json":
                        yield from read_json(as_text(stream, header.where), header)
                    case _:
                        yield from read_separated(as_text(stream, header.where), header)
        except EmptyFileError:
            self._refuse_changed()
            if not _WAREHOUSE_PART.search(self.path.rpartition("/")[2]):
                raise
        except RejectedError as error:
            self._refuse_changed()
            if self.is_stored and not isinstance(error, StoreError):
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
            stream,
            metadata=metadata,
            coerce_int96_timestamp_unit="us",
            read_dictionary=texts,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        in_utc = set() if self.mapping.timezone else _int96_in_utc(metadata)
        for batch in file.iter_batches(_BATCH_ROWS, range(first, end), wanted, use_threads=False):
            batch.validate(full=True)
            columns = {
                ours: batch[name].cast(pa.timestamp("us", "UTC")) if name in in_utc else batch[name]
                for ours, name in theirs.items()
            }
            yield Cells(np.arange(len(batch)) + line, columns)
            line += len(batch)


def _int96_in_utc(metadata: pq.FileMetaData) -> set[str]:
    """INT96 has no mark for the zone. Spark and Hive store UTC in it, and Arrow and Impala what they are given."""
    is_spark = any(key.startswith(b"org.apache.spark") for key in metadata.metadata or {})
    if not is_spark and (metadata.created_by or "").startswith(("parquet-cpp", "impala", "fastparquet")):
        return set()
    return {column.path for column in metadata.schema if column.physical_type == "INT96"}


def pieces_of(source: Files, table: Table, mapping: TableMapping, path: str, stamp: Stamp) -> list[Piece]:
    """Goes by the size alone, so that a file whose pieces are all in the cache is never opened."""
    count = stamp.size // PIECE_BYTES + 1 if path.lower().endswith(".parquet") else 1
    mapping = with_partition_values(mapping, table, path)
    return [Piece(source, table, mapping, path, stamp, number, count) for number in range(count)]


def header_names(source: Files, path: str, stamp: Stamp) -> list[str]:
    """The likeliest column names in a file of which nothing is known."""
    where = source.where(storable(path))
    with opened(source, path, stamp) as (stream, kind):
        if kind == "parquet":
            schema = pq.read_schema(stream)
            return [one.name for one in schema if not re.search("struct|map|binary|list<.*list<", str(one.type))]
        if kind == "xlsx":
            return _likeliest(row for rows in sheet_rows(stream, where).values() for row in rows[:TITLE_ROWS])
        text = as_text(stream, where)
        if kind == "json":
            records = islice(json_records(text, where), 5_000)
            return list({key: None for record in records if isinstance(record, dict) for key in record})
        return _likeliest(cells for cells, _, _ in top_rows(text.read(100_000)))


def _likeliest(rows: Iterable[Sequence[object]]) -> list[str]:
    """A header has more short words than a title above it, and no fewer than a row below."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    is_name = re.compile(r"[^\W\d][^,;|\t]{0,60}").fullmatch
    counts = [sum(bool(is_name(cell)) for cell in row) for row in texts]
    return next((row for row, count in zip(texts, counts, strict=True) if count >= 0.8 * max(counts)), [])
