"""Loads every input table into the engine, and accounts for each row."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import cast

import pyarrow as pa

from firstbite.config import Settings, TableMapping, is_zone, meal_by_hour
from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.errors import FirstbiteError, NotReadyError, RejectedError, UsageError
from firstbite.ingest.files import SUFFIXES, find_files, read_file
from firstbite.ingest.hours import UnreadableHoursError, parse_hours
from firstbite.ingest.tables import CITIES, ORDERS, RESTAURANTS, STARTER_LISTS, TABLES, Table
from firstbite.ingest.values import type_cells
from firstbite.ingest.zone_check import refuse_utc_read_as_local
from firstbite.store.files import Files
from firstbite.store.runs import Counts, Finding

LATER = "after the date of the run"  # The SQL files use these words too.
_MOST_UNREADABLE = 0.2
_NO_CELLS = pa.schema({"file": pa.string(), "line": pa.int64(), "problem": pa.string()})


def load_input(
    engine: Engine, source: Files, settings: Settings, day: date, tables: Sequence[Table] = TABLES
) -> dict[str, Counts]:
    """Leaves a clean table under each input table's name. Raises one error that lists every file's faults."""
    folder = Path(source.root)
    if not folder.is_dir():
        raise NotReadyError(f"The input folder {folder} does not exist. Check --input, or wait for the export.")
    if faults := [fault for table in tables for fault in _read_table(engine, folder, table, settings, day)]:
        worst = min(faults, key=lambda fault: fault.exit_code)
        raise type(worst)("\n".join(map(str, faults)))

    engine.put("meal_hours", {"hour": int, "meal": str}, enumerate(meal_by_hour(settings.meals)))
    # The engine and the client each have their own list of zones, and a city's must be on both.
    written = {zone.lower() for zone in _distinct(engine, CITIES, "timezone")}
    zones = [
        row["name"] for row in engine.rows("SELECT name FROM pg_timezone_names()") if row["name"].lower() in written
    ]
    engine.put("known_zones", {"timezone": str}, zip(filter(is_zone, zones)))
    if RESTAURANTS in tables:
        hours = _distinct(engine, RESTAURANTS, "opening_hours")
        engine.put("unreadable_hours", {"text": str}, zip(filter(_is_unreadable, hours)))
    counts = {}
    for table in tables:
        engine.build(f"clean/checked_{table.name}")
        engine.view(
            table.name, f"SELECT * EXCLUDE (file, line, fate, warning) FROM checked_{table.name} WHERE fate = 'kept'"
        )
        counts[str(table.name)] = _count(engine, table)
        _refuse_unusable(engine, table, counts[table.name])
    if ORDERS in tables:
        if settings.input.timezone is None:
            refuse_utc_read_as_local(engine)
        engine.build("clean/attributions", "clean/views")
    return counts


def _read_table(engine: Engine, folder: Path, table: Table, settings: Settings, day: date) -> list[FirstbiteError]:
    """Makes raw_NAME, and returns whatever kept it from being whole."""
    faults: list[FirstbiteError] = []
    mapping, names = settings.tables.get(table.name, TableMapping()), [column.name for column in table.columns]
    if unknown := sorted({*mapping.columns, *mapping.constants, *mapping.values} - set(names)):
        faults.append(
            UsageError(f"[tables.{table.name}] maps {', '.join(unknown)}; its columns are {', '.join(names)}.")
        )
    paths = find_files(folder, table, mapping)
    if not paths and (mapping.file or (table.required and not _needs_no_orders(engine, table, day))):
        wanted = mapping.file or f"{table.name}{', '.join(SUFFIXES)} or a folder {table.name}/"
        faults.append(NotReadyError(f"{folder} has no {table.name} table. Put {wanted} there, or wait for the export."))
    parts = [_NO_CELLS.empty_table()]
    for path in paths:
        try:
            cells = read_file(path, table, mapping)
            parts.append(cells.append_column("file", pa.repeat(path.relative_to(folder).as_posix(), len(cells))))
        except RejectedError as error:
            faults.append(error)
    try:
        cells = pa.concat_tables(parts, promote_options="default")
        type_cells(cast(DuckEngine, engine).connection, cells, table, mapping, settings.input.timezone)
    except RejectedError as error:
        faults.append(error)
    if table is STARTER_LISTS and faults:
        # The launch team's sheet must never stop a night. Its faults become rows, which are reported as mistakes.
        rows = [{"file": table.name, "line": 0, "problem": str(fault)} for fault in faults]
        type_cells(
            cast(DuckEngine, engine).connection, pa.Table.from_pylist(rows, _NO_CELLS), table, TableMapping(), None
        )
        return []
    return faults


def _distinct(engine: Engine, table: Table, column: str) -> list[str]:
    return [row[column] for row in engine.rows(f"SELECT DISTINCT {column} FROM raw_{table.name} WHERE {column} <> ''")]


def _needs_no_orders(engine: Engine, table: Table, day: date) -> bool:
    """Before the first launch there is no orders export to wait for."""
    if table.name != "orders" or not engine.rows("FROM information_schema.tables WHERE table_name = 'raw_cities'"):
        return False
    return bool(engine.rows("SELECT min(launch_date) > $day AS early FROM raw_cities", day=day)[0]["early"])


def _is_unreadable(hours: str) -> bool:
    try:
        parse_hours(hours)
    except UnreadableHoursError:
        return True
    return False


def _findings(engine: Engine, table: Table, column: str, condition: str) -> list[Finding]:
    rows = engine.rows(f"""
        SELECT {column} AS reason, count(*) AS rows, unnest(min({{'file': file, 'line': line}}))
        FROM checked_{table.name} WHERE {condition} GROUP BY reason ORDER BY rows DESC, reason
    """)
    return [Finding(**row) for row in rows]


def _count(engine: Engine, table: Table) -> Counts:
    fates = {finding.reason: finding for finding in _findings(engine, table, "fate", "true")}
    kept, duplicates = (fates.pop(fate).rows if fate in fates else 0 for fate in ("kept", "duplicate"))
    return Counts(
        rows_in=engine.rows(f"SELECT count(*) AS rows FROM raw_{table.name}")[0]["rows"],
        kept=kept,
        duplicates=duplicates,
        set_aside=sum(finding.rows for finding in fates.values()),
        reasons=list(fates.values()),
        warnings=_findings(engine, table, "warning", "fate = 'kept' AND warning IS NOT NULL"),
    )


def _refuse_unusable(engine: Engine, table: Table, count: Counts) -> None:
    """The gates judge rows by city and day. This catches faults that leave rows with neither."""
    if table.event_time:
        undated = engine.rows(f"SELECT count(*) AS n FROM raw_{table.name} WHERE {table.event_time} IS NULL")
        lost = undated[0]["n"]
    else:  # A lost user may be a vegetarian. Lost restaurants and cities are judged city by city.
        lost = count.set_aside if table.name == "users" or (table.required and not count.kept) else 0
    # One lost row, such as a line of totals, says nothing about the others.
    if lost > max(_MOST_UNREADABLE * count.rows_in, count.rows_in > 1):
        reasons = "; ".join(str(finding) for finding in count.reasons[:3] if finding.reason != LATER)
        raise RejectedError(f"{lost:,} of the {count.rows_in:,} rows in {table.name} cannot be used. {reasons}.")
    if table.required and not table.event_time and not count.rows_in:
        raise RejectedError(f"The {table.name} table has a header but no rows. Export it again.")
