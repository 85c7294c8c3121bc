"""Notes once which days, restaurants, users and order ids each split holds, so that an old file stays unopened."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import batched

import duckdb
import pyarrow as pa

from firstbite.engines import Engine, sql_text
from firstbite.engines.duck import connect
from firstbite.ingest.logs.cleaning import RawSplit
from firstbite.ingest.row_statuses import STORED
from firstbite.ingest.tables import Table
from firstbite.store.files import Files
from firstbite.store.lake.parts import INDEX, Part, read_chunks, write_part
from firstbite.store.parquet import from_parquet

_SPLITS_A_PART, _ROWS_A_QUERY = 256, 50_000
_SCHEMA = pa.schema(
    dict.fromkeys(
        ["file_split", "origin", "kind", "file", "city", "timezone", "restaurant_id", "user_id", "problem"], pa.string()
    )
    | dict.fromkeys(["line", "n", "sound", "id_hash"], pa.int64())
    | dict.fromkeys(["day", "last_update"], pa.date32())
    | {"first_at": pa.timestamp("us"), "is_unplaced": pa.bool_(), "checksum": pa.decimal128(38, 0)}
)
# Each log's columns under the names that sql/index/file_split.sql uses. An unplaced row looks up its user.
_ORDER, _NO_ORDER = "order_id, updated_at", "NULL::TEXT AS order_id, NULL::TIMESTAMP AS updated_at"
_EVENTS = {
    "orders": f"ordered_at AS happened_at, ordered_at_is_utc AS is_utc, area IS NULL AS is_unplaced, {_ORDER}",
    "actions": f"acted_at AS happened_at, acted_at_is_utc AS is_utc, kind <> 'open' AS is_unplaced, {_NO_ORDER}",
    "impressions": f"shown_at AS happened_at, shown_at_is_utc AS is_utc, area IS NULL AS is_unplaced, {_NO_ORDER}",
}


def load_index(
    engine: Engine, store: Files, table: Table, file_splits: Sequence[RawSplit], known: Mapping[str, Part]
) -> dict[str, Part]:
    """Makes the table index_of_NAME, and the view `log_index` of it. Returns the part that has each split's rows."""
    clocks = engine.fetch("SELECT restaurant_id, city, timezone, fixed_minutes FROM restaurant_clocks")
    parts = {file_split.key: known[file_split.key] for file_split in file_splits if file_split.key in known}

    def add(new: list[RawSplit]) -> None:
        # A log may come as a file every few minutes, so splits share a part. A few tasks keep the cores busy.
        tasks = list(batched(new, min(_SPLITS_A_PART, len(new) // 8 + 1), strict=False))
        written = engine.map(partial(_index, store, table, clocks), tasks) if tasks else []
        parts.update((file_split.key, part) for task, part in zip(tasks, written, strict=True) for file_split in task)
        files, name = sorted(set(parts.values())), table.name
        engine.load(
            f"indexed_{name}", _SCHEMA, partial(read_chunks, store), files, size=sum(part.rows for part in files)
        )
        wanted = [(key, part.origin.rpartition("/")[2]) for key, part in parts.items()]
        engine.put(f"file_splits_of_{name}", {"file_split": str, "origin": str}, wanted)
        engine.view(
            f"index_of_{name}",
            f"SELECT * FROM indexed_{name} SEMI JOIN file_splits_of_{name} USING (file_split, origin)",
        )
        engine.view("log_index", f"SELECT * FROM index_of_{name}")

    had_some = bool(parts)
    add([file_split for file_split in file_splits if file_split.key not in parts])
    if had_some:
        engine.build("plan/moved_file_splits")
        if moved := {row["file_split"] for row in engine.rows("SELECT file_split FROM moved_file_splits")}:
            add([file_split for file_split in file_splits if file_split.key in moved])
    return parts


def _index(store: Files, table: Table, clocks: pa.Table, file_splits: Sequence[RawSplit]) -> Part:
    indexes, origin = [_SCHEMA.empty_table()], uuid.uuid4().hex
    with _database().cursor() as database:
        database.execute("SET TimeZone = 'UTC'").register("restaurant_clocks", clocks)
        for rows in _gathered(file_splits):
            # A stored day is written again each time that it is cleaned, with its rows in any order.
            hashed = ", ".join(f'"{name}"' for name in rows.column_names if name not in ("file_split", "line"))
            row_hash = f"hash({hashed}, CASE WHEN file NOT LIKE '{STORED}%' THEN line END) AS row_hash"
            columns = f"file_split, file, line, problem, restaurant_id, user_id, {_EVENTS[table.name]}, {row_hash}"
            database.register("events", database.from_arrow(rows).select(columns))
            index = database.sql(sql_text("index/file_split")).to_arrow_table()
            indexes.append(
                index.append_column("origin", pa.repeat(origin, len(index))).select(_SCHEMA.names).cast(_SCHEMA)
            )
    return write_part(store, INDEX, pa.concat_tables(indexes), None, None, origin)


def _gathered(file_splits: Sequence[RawSplit]) -> Iterator[pa.Table]:
    """Yields the splits' rows, with each one's key. Small splits come together, which saves a query for each."""
    waiting: list[pa.Table] = []
    for file_split in file_splits:
        for rows in map(from_parquet, file_split.chunks()):
            waiting.append(rows.append_column("file_split", pa.repeat(file_split.key, len(rows))))
            if sum(map(len, waiting)) >= _ROWS_A_QUERY:
                yield pa.concat_tables(waiting, promote_options="permissive")
                waiting = []
    if waiting:
        yield pa.concat_tables(waiting, promote_options="permissive")


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return connect(threads="1")  # Each split has a core already.
