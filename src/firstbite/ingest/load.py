"""Loads every input table into the engine, and cleans it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import filterfalse
from typing import NamedTuple

from firstbite.config import Settings, meal_by_hour
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, StoreError
from firstbite.ingest.cache import mark_used, prune_cache
from firstbite.ingest.daily.kept import KeptDay
from firstbite.ingest.daily.log import sum_up_changes, sum_up_whole
from firstbite.ingest.fates import FROM_INPUT, LATER, count_rows, unusable
from firstbite.ingest.history import lacking_days, stored_restaurants
from firstbite.ingest.hours import is_readable
from firstbite.ingest.id_check import respelt_ids
from firstbite.ingest.raw import RawInput, TypedPiece
from firstbite.ingest.tables import CITIES, IMPRESSIONS, ORDERS, RESTAURANTS, TABLES, Table
from firstbite.ingest.times import known_zones
from firstbite.ingest.values import raw_schema
from firstbite.ingest.zone_check import utc_read_as_local
from firstbite.store.files import Files
from firstbite.store.runs import Counts

_UNMATCHED = ("is not in the", "has no city")
_ADDED = {  # What sql/clean/ adds to a table's own columns.
    "orders": ("city", "local_at", "day", "meal"),
    "actions": ("city", "day"),
    "starter_lists": ("written_city",),
}


class Loaded(NamedTuple):
    counts: dict[str, Counts]
    kept_days: list[KeptDay] | None  # None with no cache.


def load_input(
    engine: Engine,
    source: Files,
    settings: Settings,
    day: date,
    tables: Sequence[Table] = TABLES,
    *,
    cache: Files | None = None,
    forgotten: frozenset[str] = frozenset(),
) -> Loaded:
    """Leaves a clean table under each input table's name. Raises one error that lists every file's faults.

    With the store as `cache`, only new or changed files are parsed, and the engine gets only the summaries of the
    impressions. The store also gives what the export no longer has. `forgotten` has the SHA-256 digests of the
    user ids whose rows are left out.
    """
    raw, kept_days = RawInput(engine, source, settings, day, tables, cache, forgotten), None
    _raise_all([fault for faults in raw.faults.values() for fault in faults])
    _clean(engine, raw, settings, tables, day, cache)
    if IMPRESSIONS in tables and cache:
        kept_days = sum_up_changes(engine, cache, raw, settings, day)
        mark_used(cache, raw.used_keys)
        with suppress(StoreError):  # The next run tries again.
            prune_cache(cache)
    elif IMPRESSIONS in tables:
        sum_up_whole(engine, raw.typed(IMPRESSIONS))
    counts = {str(table.name): count_rows(engine, table) for table in tables}
    faults = [unusable(engine, table, counts[table.name]) for table in tables]
    for table in tables:
        counts[table.name].warnings += raw.warnings[table.name]
    if ORDERS in tables:
        faults += respelt_ids(engine, settings)
    if ORDERS in tables and settings.input.timezone is None:
        faults.append(utc_read_as_local(engine))
    _raise_all([fault for fault in faults if fault])
    return Loaded(counts, kept_days)


def count_readable(engine: Engine, source: Files, settings: Settings, day: date) -> dict[str, Counts]:
    """For input that `load_input` refuses: the faults of single rows, in the files that can be read."""
    raw = RawInput(engine, source, settings, day, TABLES)
    _clean(engine, raw, settings, TABLES, day, None)
    sum_up_whole(engine, raw.typed(IMPRESSIONS))
    counts = {str(table.name): count_rows(engine, table) for table in TABLES}
    if raw.faults.keys() & {"cities", "restaurants"} or not counts["cities"].kept:
        # Rows may refer to what could not be read.
        for count in counts.values():
            for found in (count.reasons, count.warnings):
                found[:] = [one for one in found if not any(words in one.reason for words in _UNMATCHED)]
    return counts


def _raise_all(faults: Sequence[FirstbiteError]) -> None:
    if faults:
        worst = min(faults, key=lambda fault: fault.exit_code)
        raise type(worst)("\n".join(dict.fromkeys(map(str, faults))))


def _clean(
    engine: Engine, raw: RawInput, settings: Settings, tables: Sequence[Table], day: date, store: Files | None
) -> None:
    """All but the impressions, which need the others."""
    raw.load()
    engine.put("meal_hours", {"hour": int, "meal": str}, enumerate(meal_by_hour(settings.meals)))
    zones = known_zones(_distinct(engine, CITIES, "timezone"))
    engine.put("known_zones", {"timezone": str, "fixed_minutes": int}, zones)
    if RESTAURANTS in tables:
        hours = _distinct(engine, RESTAURANTS, "opening_hours")
        engine.put("unreadable_hours", {"text": str}, zip(filterfalse(is_readable, hours)))
    for table in (table for table in tables if table is not IMPRESSIONS):
        _check(engine, table)
        if table is RESTAURANTS:
            stored = raw.typed_from_store(table, stored_restaurants(store) if store else [])
            engine.load("stored_restaurants", raw_schema(table), TypedPiece.chunks, stored)
            engine.build("clean/restaurants", "clean/restaurant_clocks")
        elif store and table.event_time:
            _add_history(engine, raw, table, day, store)


def _add_history(engine: Engine, raw: RawInput, table: Table, day: date, store: Files) -> None:
    exported_days = f"""
        SELECT city, day, count(*) AS n, min({table.event_time}) AS first_at FROM checked_{table.name}
        WHERE city IS NOT NULL AND fate IN ('kept', '{LATER}') GROUP BY city, day
    """
    if (exported := raw.typed(table)) and (lacking := lacking_days(engine, store, table, exported_days, day)):
        pieces = [*exported, *raw.typed_from_store(table, lacking)]
        engine.load(f"raw_{table.name}", raw_schema(table), TypedPiece.chunks, pieces)
        _check(engine, table)


def _check(engine: Engine, table: Table) -> None:
    if table is ORDERS:
        engine.build("clean/repeated_orders")
        engine.build("clean/placed_orders", as_view=True)
        engine.build("clean/order_copies")
    engine.build(f"clean/checked_{table.name}")
    if table is not RESTAURANTS:  # It has a file of its own.
        own = [column.name for column in table.columns if table is ORDERS or column.name != "updated_at"]
        names = [*own, *_ADDED.get(table.name, ())]
        columns = ", ".join(f'"{name}"' for name in names)
        engine.view(table.name, f"SELECT {columns} FROM checked_{table.name} WHERE fate = 'kept'")
    engine.view(f"size_of_{table.name}", f"SELECT count(*) AS n FROM raw_{table.name} WHERE {FROM_INPUT}")
    undated = f"{table.event_time} IS NULL" if table.event_time else "false"
    engine.view(
        f"fates_of_{table.name}",
        f"SELECT file, line, fate, warning, {undated} AS is_undated, 1 AS n FROM checked_{table.name}",
    )


def _distinct(engine: Engine, table: Table, column: str) -> list[str]:
    return [row[column] for row in engine.rows(f"SELECT DISTINCT {column} FROM raw_{table.name} WHERE {column} <> ''")]
