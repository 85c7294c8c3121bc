"""Arrow tables as Parquet bytes, and back."""

import pyarrow as pa
import pyarrow.parquet as pq

_WORTH_THREADS = 1_000_000  # Bytes. A small file is read before they have woken.
_ROWS_A_GROUP = 65_536


def to_parquet(table: pa.Table, *, quickly: bool = False) -> bytes:
    """Equal rows give equal bytes, however the engine happened to chunk them.

    `quickly` takes half the time and little more room, but is slower to query. It suits events that are seldom read.
    """
    sink, times = pa.BufferOutputStream(), [field.name for field in table.schema if pa.types.is_temporal(field.type)]
    pq.write_table(table.combine_chunks(), sink, compression="zstd", use_dictionary=not quickly, write_statistics=times)
    return bytes(sink.getvalue())


def to_sorted_parquet(table: pa.Table, key: str) -> bytes:
    """A query for one value of the key skips the row groups of the others."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.sort_by(key), sink, _ROWS_A_GROUP, compression="zstd", write_statistics=[key])
    return bytes(sink.getvalue())


def from_parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=len(data) > _WORTH_THREADS).combine_chunks()
