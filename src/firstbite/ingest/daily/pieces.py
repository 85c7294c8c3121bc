"""Notes which dates each piece of the log holds, and which restaurants and users its rows look up."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from firstbite.engines import Engine
from firstbite.ingest.cache import cached
from firstbite.ingest.raw import TypedPiece
from firstbite.store.parquet import to_parquet

_SCHEMA = pa.schema(
    {"piece": pa.string(), "day": pa.date32(), "restaurant_id": pa.string(), "user_id": pa.string(), "n": pa.int64()}
    | {"first_at": pa.timestamp("us"), "is_utc": pa.bool_()}
)


def index_key(piece: TypedPiece) -> str:
    return f"{piece.key}-days"


def load_piece_days(engine: Engine, pieces: list[TypedPiece]) -> None:
    """`n` counts the input's rows. A user is named, with an `n` of 0, where a row has no area and so takes theirs."""
    engine.load("piece_days", _SCHEMA, _cached_index, pieces)


def _cached_index(piece: TypedPiece) -> Iterator[bytes]:
    return cached(piece.cache, index_key(piece), partial(_index, piece))


def _index(piece: TypedPiece) -> list[bytes]:
    found = []
    for chunk in piece.chunks():
        columns = ["written_day", "restaurant_id", "user_id", "area"]
        file = pq.ParquetFile(pa.BufferReader(chunk), read_dictionary=columns[1:])
        rows = file.read([*columns, "shown_at", "shown_at_is_utc"], use_threads=False)
        rows = rows.rename_columns({"written_day": "day", "shown_at_is_utc": "is_utc"}).unify_dictionaries()
        shown = rows.group_by(["day", "restaurant_id", "is_utc"], use_threads=False).aggregate(
            [([], "count_all"), ("shown_at", "min")]
        )
        unplaced = rows.filter(pc.is_null(rows["area"])).group_by(["day", "user_id"], use_threads=False).aggregate([])
        found += [
            _rows(
                piece,
                shown,
                restaurant_id=shown["restaurant_id"],
                n=shown["count_all"],
                first_at=shown["shown_at_min"],
                is_utc=shown["is_utc"],
            ),
            _rows(piece, unplaced, user_id=unplaced["user_id"], n=pa.repeat(0, len(unplaced))),
        ]
    return [to_parquet(pa.concat_tables([_SCHEMA.empty_table(), *found]))]


def _rows(piece: TypedPiece, groups: pa.Table, **columns: pa.Array) -> pa.Table:
    columns |= {"piece": pa.repeat(piece.key, len(groups)), "day": groups["day"]}
    return pa.table({name: columns.get(name, pa.nulls(len(groups))) for name in _SCHEMA.names}).cast(_SCHEMA)
