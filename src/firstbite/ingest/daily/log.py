"""Runs sql/daily/ over the days of the impression log that the store does not have yet."""

from datetime import date, timedelta
from functools import partial

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.ingest.cache import mark_used
from firstbite.ingest.daily.kept import KeptDay, find, keep, load_summaries
from firstbite.ingest.daily.pieces import index_key, load_piece_days
from firstbite.ingest.daily.plan import Plan, Span
from firstbite.ingest.history import keyed_by_rows, lacking_days, rows_key
from firstbite.ingest.raw import RawInput, TypedPiece
from firstbite.ingest.tables import IMPRESSIONS
from firstbite.ingest.values import raw_schema
from firstbite.store.files import Files

_EVER = Span(date(1800, 1, 1), date(9500, 1, 1), timedelta())
_COLUMNS = ", ".join(f'"{column.name}"' for column in IMPRESSIONS.columns) + ", local_at, meal"


def sum_up_whole(engine: Engine, pieces: list[TypedPiece]) -> None:
    """With no store to keep the days in. The engine is left with `impressions` as well as the summaries."""
    _sum_up(engine, pieces, _EVER)
    engine.view("size_of_impressions", "SELECT count(*) AS n FROM typed_impressions")


def sum_up_changes(engine: Engine, store: Files, raw: RawInput, settings: Settings, day: date) -> list[KeptDay]:
    """Leaves the summaries of every day in the engine. `load_impressions` can then fetch the single rows."""
    days: dict[date, KeptDay] = {}
    spans, size = [], 0
    if pieces := raw.typed(IMPRESSIONS):
        load_piece_days(engine, pieces)
        size = engine.rows("SELECT coalesce(sum(n), 0)::BIGINT AS n FROM piece_days")[0]["n"]
        engine.build("clean/exported_impressions", as_view=True)
        if lacking := lacking_days(engine, store, IMPRESSIONS, "SELECT * FROM exported_impressions", day):
            by_file = raw.typed_from_store(IMPRESSIONS, lacking)
            by_rows = engine.map(keyed_by_rows, by_file)
            raw.used_keys += [*map(rows_key, by_file), *(piece.key for piece in by_rows)]
            load_piece_days(engine, pieces := [*pieces, *by_rows])
        plan = Plan(engine, settings, day)
        mark_used(store, [*plan.keys.values(), *map(index_key, pieces)])
        days = {kept.day: kept for kept in engine.map(partial(find, store), list(plan.keys.values())) if kept}
        spans = list(plan.spans(days, engine.rows_at_once))
    for span in spans:
        wanted = plan.pieces(span)
        _sum_up(engine, [piece for piece in pieces if piece.key in wanted], span)
        keys = {own: key for own, key in plan.keys.items() if span.first <= own <= span.last}
        days |= {kept.day: kept for kept in keep(engine, store, keys)}
    if not spans:
        _sum_up(engine, [], _EVER)  # For the tables' schemas.
    engine.table("kept_impressions", f"SELECT {_COLUMNS}, outcome, weight FROM impressions LIMIT 0")
    for name in ("impressions", "cards", "checked_impressions"):  # They hold only the last span.
        engine.drop(name)
    engine.view("size_of_impressions", f"SELECT {size}::BIGINT AS n")
    load_summaries(engine, store, list(days.values()))
    return list(days.values())


def _sum_up(engine: Engine, pieces: list[TypedPiece], span: Span) -> None:
    engine.parameters |= {"from_day": span.first, "to_day": span.last}
    engine.parameters |= {"read_from": span.read_from, "read_until": span.read_until}
    engine.load("typed_impressions", raw_schema(IMPRESSIONS), TypedPiece.chunks, pieces)
    within = "written_day BETWEEN DATE '{}' AND DATE '{}'".format(*span.written)
    engine.view("raw_impressions", f"SELECT * FROM typed_impressions WHERE {within}")
    engine.build("daily/repeated_impressions", "daily/checked_impressions", "daily/fates_of_impressions")
    engine.view("cards", f"SELECT {_COLUMNS}, city, day FROM checked_impressions WHERE fate = 'kept'")
    engine.build("daily/attributions", "daily/taps", "daily/visits", "daily/viewer_hours")
    engine.build("daily/impressions", as_view=True)  # Holding its wide rows costs more than joining them twice.
    engine.build("daily/views")
