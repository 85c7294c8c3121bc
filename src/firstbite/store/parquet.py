"""Arrow tables as Parquet bytes, and back."""

import pyarrow as pa
import pyarrow.parquet as pq

CHECKSUM = b"firstbite.sum"  # In a footer: it changes whenever the rows do, in whatever order they are.


def with_checksum(table: pa.Table, checksum: str) -> pa.Table:
    return table.replace_schema_metadata({CHECKSUM: checksum})


def to_parquet(table: pa.Table) -> bytes:
    """Equal rows give equal bytes, however the engine happened to chunk them."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, compression="zstd")
    return bytes(sink.getvalue())


def from_parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read().combine_chunks()
