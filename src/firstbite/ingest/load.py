"""Loads every input table into the engine, and cleans it."""

from collections.abc import Sequence
from datetime import date
from itertools import filterfalse
from typing import NamedTuple

from firstbite.config import Settings, meal_by_hour
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError
from firstbite.ingest.hours import is_readable
from firstbite.ingest.id_check import respelt_ids
from firstbite.ingest.logs.days import CleanLogs, clean_changes, clean_whole
from firstbite.ingest.logs.history import StoredSplit, stored_file_splits
from firstbite.ingest.raw import RawInput
from firstbite.ingest.row_statuses import count_rows, unusable
from firstbite.ingest.tables import (
    CITIES,
    CLOSURES,
    IDENTITIES,
    ORDERS,
    RESTAURANTS,
    STARTER_LISTS,
    TABLES,
    USERS,
    Table,
)
from firstbite.ingest.times import known_zones
from firstbite.ingest.values import raw_schema
from firstbite.ingest.zone_check import utc_read_as_local
from firstbite.store.erase import erase_guests
from firstbite.store.erase_tables import finish_erasing
from firstbite.store.files import Files
from firstbite.store.overlay import Overlay
from firstbite.store.runs import Counts
from firstbite.words import same_names

_UNMATCHED = ("is not in the", "has no city")
_ADDED = {"closures": ("city",), "starter_lists": ("written_city",)}  # What sql/clean/ adds to a table's own columns.


class Loaded(NamedTuple):
    counts: dict[str, Counts]
    logs: CleanLogs  # Empty with no store.


def load_input(
    engine: Engine,
    source: Files,
    settings: Settings,
    day: date,
    tables: Sequence[Table] = TABLES,
    *,
    store: Files | None = None,
    forgotten: frozenset[str] = frozenset(),
) -> Loaded:
    """Leaves a clean table under each input table's name. Raises one error that lists every file's faults.

    With a store, only new files are read and only the days that they touch are cleaned, and the lake gives what the
    export no longer has. `tables` has all of the logs or none.
    """
    raw, logs = RawInput(engine, source, settings, day, tables, store, forgotten), CleanLogs()
    _raise_all([fault for faults in raw.faults.values() for fault in faults])
    if store and not isinstance(store, Overlay):  # A dry run changes nothing, and publishes nothing.
        erase_guests(store, raw.forgotten_guests)
        finish_erasing(store)
    _clean_reference_tables(engine, raw, settings, tables, store)
    if ORDERS in tables and store:
        logs = clean_changes(engine, store, raw, settings, day, forgotten)
    elif ORDERS in tables:
        clean_whole(engine, raw, settings)
    counts = count_rows(engine, tables)
    faults = [unusable(engine, table, counts[table.name]) for table in tables]
    for table in tables:
        counts[table.name].warnings += raw.warnings[table.name]
    if ORDERS in tables:
        faults += respelt_ids(engine, settings)
    if ORDERS in tables and settings.input.timezone is None:
        faults.append(utc_read_as_local(engine))
    _raise_all([fault for fault in faults if fault])
    return Loaded(counts, logs)


def count_readable(engine: Engine, source: Files, settings: Settings, day: date) -> dict[str, Counts]:
    """For input that `load_input` refuses: the faults of single rows, in the files that can be read."""
    raw = RawInput(engine, source, settings, day, TABLES)
    _clean_reference_tables(engine, raw, settings, TABLES, None)
    clean_whole(engine, raw, settings)
    counts = count_rows(engine, TABLES)
    if raw.faults.keys() & {"cities", "restaurants"} or not counts["cities"].kept:
        # Rows may refer to what could not be read.
        for count in counts.values():
            for findings in (count.reasons, count.warnings):
                findings[:] = [each for each in findings if not any(words in each.reason for words in _UNMATCHED)]
    return counts


def _raise_all(faults: Sequence[FirstbiteError]) -> None:
    if faults:
        worst = min(faults, key=lambda fault: fault.exit_code)
        raise type(worst)("\n".join(dict.fromkeys(map(str, faults))))


def _clean_reference_tables(
    engine: Engine, raw: RawInput, settings: Settings, tables: Sequence[Table], store: Files | None
) -> None:
    raw.load()
    engine.put("meal_hours", {"hour": int, "meal": str}, enumerate(meal_by_hour(settings.meals)))
    zones = known_zones(_distinct(engine, CITIES, "timezone"))
    engine.put("known_zones", {"timezone": str, "fixed_minutes": int}, zones)
    if RESTAURANTS in tables:
        hours = _distinct(engine, RESTAURANTS, "opening_hours")
        engine.put("unreadable_hours", {"text": str}, zip(filterfalse(is_readable, hours)))
    for table in (table for table in tables if not table.event_time):
        if table in (RESTAURANTS, IDENTITIES):  # Stored events need theirs, even if the export has dropped them.
            file_splits = stored_file_splits(store, table, settings.input) if store else []
            engine.load(f"stored_{table.name}", raw_schema(table), StoredSplit.chunks, file_splits)
        engine.build(f"clean/checked_{table.name}")
        engine.view(
            f"all_row_statuses_of_{table.name}",
            f"SELECT file, line, row_status, warning, false AS is_undated, 1 AS n FROM checked_{table.name}",
        )
        if table is RESTAURANTS:
            engine.build("clean/restaurants", "clean/restaurant_clocks")
            continue
        names = [*(column.name for column in table.columns if column.name != "updated_at"), *_ADDED.get(table.name, ())]
        columns = ", ".join(f'"{name}"' for name in names)
        engine.view(table.name, f"SELECT {columns} FROM checked_{table.name} WHERE row_status = 'kept'")
        if table is CITIES:
            _put_city_spellings(engine, tables)
        if table is CLOSURES:
            engine.build("clean/closed_days")


def _put_city_spellings(engine: Engine, tables: Sequence[Table]) -> None:
    """Makes `city_spellings`: each way that the other tables write a city of the calendar, such as "PURI."."""
    cities = [row["city"] for row in engine.rows("SELECT city FROM cities")]
    naming = (table for table in (RESTAURANTS, USERS, STARTER_LISTS) if table in tables)
    written = sorted({name for table in naming for name in _distinct(engine, table, "city")})
    engine.put("city_spellings", {"written": str, "city": str}, same_names(written, cities).items())


def _distinct(engine: Engine, table: Table, column: str) -> list[str]:
    return [row[column] for row in engine.rows(f"SELECT DISTINCT {column} FROM raw_{table.name} WHERE {column} <> ''")]
