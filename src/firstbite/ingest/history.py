"""Takes from the store what tonight's export no longer has: earlier days of the logs, and delisted restaurants.

The export is the record of the days that it covers, so a row that is taken out of it leaves the store too.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from firstbite.config import TableMapping
from firstbite.engines import Engine
from firstbite.ingest.cache import cached, digest
from firstbite.ingest.lake_tables import DataFile
from firstbite.ingest.pieces import Piece
from firstbite.ingest.raw import TypedPiece
from firstbite.ingest.tables import RESTAURANTS, Table
from firstbite.ingest.typed import Findings
from firstbite.ingest.values import raw_schema
from firstbite.store.files import Files, city_key
from firstbite.store.parquet import to_parquet

FOLDER = "private/tables"
_PART = re.compile(r"/city=([^/]+)(?:/day=(\d{4}-\d\d-\d\d))?/part\.parquet$")


class Extent(NamedTuple):
    """Of one city's day in a log."""

    rows: int
    first_at: datetime


def stored_restaurants(store: Files) -> list[Piece]:
    return [piece for _, _, piece in _parts(store, RESTAURANTS)]


def lacking_days(engine: Engine, store: Files, table: Table, exported_days: str, day: date) -> list[Piece]:
    """The stored days that the export lacks, or has only a part of. The query gives city, day, n and first_at."""
    stored: dict[str, dict[date, list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for city, own, piece in _parts(store, table):
        if own and own <= day:
            stored[city][own].append(piece)
    if not stored:
        return []
    exported: dict[str, dict[date, Extent]] = defaultdict(dict)
    for row in engine.rows(exported_days):
        exported[city_key(row["city"])][row["day"]] = Extent(row["n"], row["first_at"])
    first = min((own for days in exported.values() for own in days), default=date.min)
    return [
        piece
        for city in sorted(city_key(row["city"]) for row in engine.rows("SELECT city FROM cities"))
        # A city may have been quiet since the export's first day. If not, the gates must see that it has no rows.
        if exported[city] or all(own < first for own in stored[city])
        for own in _lacking(stored[city], exported[city], day)
        for piece in stored[city][own]
    ]


def _lacking(stored: Mapping[date, list[Piece]], exported: Mapping[date, Extent], day: date) -> Iterator[date]:
    def covers(own: date | None) -> bool:
        return own is None or (own in exported and all(_covers(exported[own], piece) for piece in stored[own]))

    # A window may start in the middle of a day, and hold a few older rows that were updated lately. So it starts
    # only where it covers two days in a row.
    days = [*sorted(stored), None]
    start = next((own for own, following in pairwise(days) if own and covers(own) and covers(following)), date.max)
    beside_gaps = {own for pair in pairwise(sorted(stored)) if not exported.keys() >= set(pair) for own in pair}
    for own in sorted(stored):
        if own in exported:
            if own < start or (own in beside_gaps and not covers(own)):
                yield own
        elif own < day or own < min(exported, default=own):  # The gates must see that the run's own day is missing.
            yield own


def _covers(exported: Extent, piece: Piece) -> bool:
    """A part that is damaged cannot be read back, so the export replaces it."""
    try:
        with piece.source.open(piece.path) as file:
            times = pq.ParquetFile(file).read([piece.table.event_time]).column(0)
    except pa.ArrowInvalid:
        return True
    except OSError:  # It may be the disk's fault. Reading the part will say.
        return False
    return not len(times) or (2 * exported.rows > len(times) and exported.first_at <= pc.min(times).as_py())


def _parts(store: Files, table: Table) -> Iterator[tuple[str, date | None, Piece]]:
    for path, stamp in store.walk(f"{FOLDER}/{table.name}").items():
        if found := _PART.search(path):
            city = unquote(found[1])
            mapping = TableMapping(constants={"city": city} if table is RESTAURANTS else {}, timezone="UTC")
            piece = Piece(store, table, mapping, path, DataFile(stamp), is_stored=True)
            yield city_key(city), date.fromisoformat(found[2]) if found[2] else None, piece


def keyed_by_rows(typed: TypedPiece) -> TypedPiece:
    """A day of impressions that is cleaned again is stored again. Keyed by its file, it would be so every night."""
    (key,) = cached(typed.cache, rows_key(typed), partial(_digest_of_rows, typed))
    return replace(typed, key=key.decode())


def rows_key(typed: TypedPiece) -> str:
    return f"{typed.key}-rows"


def _digest_of_rows(typed: TypedPiece) -> list[bytes]:
    piece, names = typed.piece, [column.name for column in typed.piece.table.columns]
    chunks = [pq.read_table(pa.BufferReader(chunk), columns=names) for chunk in typed.parsed(Findings())]
    rows = pa.concat_tables(chunks or [raw_schema(piece.table).empty_table().select(names)])
    ordered = to_parquet(rows.sort_by([(name, "ascending") for name in names]), quickly=True)
    return [digest(piece.path.encode() + ordered).encode()]
