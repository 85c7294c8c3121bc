"""Reads what comes typed: Parquet files, and the Arrow batches of a lake table or a database."""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from firstbite.ingest.cells import Cells
from firstbite.ingest.header import Header
from firstbite.ingest.lake_tables import DataFile

BATCH_ROWS = 2**18


def read_parquet(stream: IO[bytes], header: Header, file: DataFile, number: int, out_of: int) -> Iterator[Cells]:
    """Reads one of `out_of` equal runs of the row groups."""
    metadata = pq.read_metadata(stream)
    names = metadata.schema.to_arrow_schema().names
    fields = {field: names[place] for field, place in header.places([file.names.get(n, n) for n in names]).items()}
    first, end = (metadata.num_row_groups * n // out_of for n in (number, number + 1))
    if first == end:
        return
    leaves, group = [metadata.schema.column(n) for n in range(metadata.num_columns)], metadata.row_group(first)
    repetitive = [  # Text that takes under four bytes a row is in a dictionary, which is far quicker to keep.
        leaf.path
        for n, leaf in enumerate(leaves)
        if leaf.path in names
        and leaf.logical_type.type == "STRING"
        and group.column(n).total_uncompressed_size < 4 * group.num_rows
    ]
    reader = pq.ParquetFile(
        stream,
        metadata=metadata,
        coerce_int96_timestamp_unit="us",
        read_dictionary=repetitive,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    # INT96 has no mark for the zone. Spark and Hive store UTC in it, and Arrow and Impala what they are given.
    is_spark = any(key.startswith(b"org.apache.spark") for key in metadata.metadata or {})
    is_utc = is_spark or not (metadata.created_by or "").startswith(("parquet-cpp", "impala", "fastparquet"))
    in_utc = {leaf.path for leaf in leaves if leaf.physical_type == "INT96" and is_utc and not header.mapping.timezone}
    deleted = np.flatnonzero(np.unpackbits(np.frombuffer(file.deleted, np.uint8))) + 1
    line = 1 + sum(metadata.row_group(n).num_rows for n in range(first))
    for batch in reader.iter_batches(BATCH_ROWS, range(first, end), sorted(set(fields.values())), use_threads=False):
        batch.validate(full=True)
        columns = {
            field: batch[name].cast(pa.timestamp("us", "UTC")) if name in in_utc else batch[name]
            for field, name in fields.items()
        }
        cells = Cells(np.arange(len(batch)) + line, columns)
        yield cells.take(np.flatnonzero(~np.isin(cells.lines, deleted))) if len(deleted) else cells
        line += len(batch)


def rebatched(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small batches, since each costs a file."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= BATCH_ROWS or sum(part.nbytes for part in held) > 64_000_000:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held = []
    if any(map(len, held)):
        yield pa.concat_batches(held)


def batch_cells(batch: pa.RecordBatch, header: Header, first_line: int = 1) -> Cells:
    columns = {field: _plain_type(batch[place]) for field, place in header.locate(batch.schema.names).items()}
    return Cells(np.arange(len(batch)) + first_line, columns)


def _plain_type(values: pa.Array) -> pa.Array:
    """PostgreSQL's driver wraps what Arrow has no type for: a numeric's digits, and the bytes of anything else."""
    if isinstance(values.type, pa.OpaqueType):
        is_uuid = values.type.type_name == "uuid"
        return (
            pa.ExtensionArray.from_storage(pa.uuid(), values.storage.cast(pa.binary(16))) if is_uuid else values.storage
        )
    return values
