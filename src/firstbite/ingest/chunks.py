"""A chunk is a run of typed rows as a Parquet file, which either engine reads."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def to_chunk(rows: pa.Table) -> bytes:
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    encoded = {name: _only_used(column) for name, column in columns.items() if pa.types.is_dictionary(column.type)}
    pq.write_table(
        pa.table({**columns, **encoded}),
        sink := pa.BufferOutputStream(),
        use_dictionary=list(encoded),
        write_statistics=[name for name, column in columns.items() if pa.types.is_temporal(column.type)],
        store_schema=False,  # So that a reader sees plain strings.
        dictionary_pagesize_limit=1 << 30,
    )
    return bytes(sink.getvalue())


def _only_used(column: pa.Array) -> pa.Array:
    """Parquet stores a dictionary whole, and this one may still hold the values of rows that were dropped."""
    is_used = np.zeros(len(column.dictionary), bool)
    is_used[column.indices.drop_null().to_numpy()] = True
    if is_used.all():
        return column
    places = pa.array(np.cumsum(is_used, dtype=np.int32) - 1)
    return pa.DictionaryArray.from_arrays(places.take(column.indices), column.dictionary.filter(is_used), safe=False)
