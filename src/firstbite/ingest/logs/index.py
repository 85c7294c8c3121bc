"""Notes once which days, restaurants, users and order ids each piece holds, so that an old file stays unopened."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import duckdb
import pyarrow as pa

from firstbite.engines import Engine, sql_text
from firstbite.engines.duck import connect
from firstbite.ingest.logs.cleaning import RawPiece
from firstbite.ingest.logs.history import StoredPiece
from firstbite.ingest.tables import Table
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.parts import Part, read_chunks, write_part
from firstbite.store.parquet import from_parquet

_SCHEMA = pa.schema(
    dict.fromkeys(["piece", "kind", "file", "city", "timezone", "restaurant_id", "user_id", "problem"], pa.string())
    | dict.fromkeys(["line", "n", "sound", "id_hash"], pa.int64())
    | dict.fromkeys(["day", "last_update"], pa.date32())
    | {"first_at": pa.timestamp("us"), "is_unplaced": pa.bool_(), "checksum": pa.decimal128(38, 0)}
)
# Each log's columns under the names that sql/index/piece.sql uses. An unplaced row looks up its user.
_ORDER, _NO_ORDER = "order_id, updated_at", "NULL::TEXT AS order_id, NULL::TIMESTAMP AS updated_at"
_EVENTS = {
    "orders": f"ordered_at AS happened_at, ordered_at_is_utc AS is_utc, area IS NULL AS is_unplaced, {_ORDER}",
    "actions": f"acted_at AS happened_at, acted_at_is_utc AS is_utc, kind <> 'open' AS is_unplaced, {_NO_ORDER}",
    "impressions": f"shown_at AS happened_at, shown_at_is_utc AS is_utc, area IS NULL AS is_unplaced, {_NO_ORDER}",
}


def load_index(
    engine: Engine, store: Files, table: Table, pieces: Sequence[RawPiece], known: Mapping[str, Part]
) -> dict[str, Part]:
    """Makes the table index_of_NAME, and the view `log_index` of it. Returns each piece's part of it."""
    clocks = engine.fetch("SELECT restaurant_id, city, timezone, fixed_minutes FROM restaurant_clocks")
    parts = {piece.key: known[piece.key] for piece in pieces if piece.key in known}

    def add(new: list[RawPiece]) -> None:
        written = engine.map(partial(_index, store, table, clocks), new) if new else []
        parts.update(zip((piece.key for piece in new), written, strict=True))
        engine.load(
            f"index_of_{table.name}",
            _SCHEMA,
            partial(read_chunks, store),
            list(parts.values()),
            size=sum(part.rows for part in parts.values()),
        )
        engine.view("log_index", f"SELECT * FROM index_of_{table.name}")

    had_some = bool(parts)
    add([piece for piece in pieces if piece.key not in parts])
    if had_some:
        engine.build("plan/moved_pieces")
        if moved := {row["piece"] for row in engine.rows("SELECT piece FROM moved_pieces")}:
            add([piece for piece in pieces if piece.key in moved])
    return parts


def _index(store: Files, table: Table, clocks: pa.Table, piece: RawPiece) -> Part:
    indexes = [_SCHEMA.empty_table()]
    with _database().cursor() as database:
        database.execute("SET TimeZone = 'UTC'").register("restaurant_clocks", clocks)
        for chunk in piece.chunks():
            rows = from_parquet(chunk)
            # A stored day is written again each time that it is cleaned, with its rows in any order.
            hashed = [name for name in rows.column_names if name != "line" or not isinstance(piece, StoredPiece)]
            row_hash = f"""hash({", ".join(f'"{name}"' for name in hashed)}) AS row_hash"""
            common = "file, line, problem, restaurant_id, user_id"
            database.register(
                "events", database.from_arrow(rows).select(f"{common}, {_EVENTS[table.name]}, {row_hash}")
            )
            index = database.sql(sql_text("index/piece")).to_arrow_table()
            indexes.append(
                index.append_column("piece", pa.repeat(piece.key, len(index))).select(_SCHEMA.names).cast(_SCHEMA)
            )
    return write_part(store, f"{FOLDER}/_index", pa.concat_tables(indexes), None, None)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return connect(threads="1")  # Each piece has a core already.
