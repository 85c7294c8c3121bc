"""Loads every input table into the engine, and accounts for each row."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import Any

from firstbite.config import Settings, meal_by_hour
from firstbite.engines import Engine
from firstbite.errors import RejectedError
from firstbite.ingest.hours import UnreadableHoursError, parse_hours
from firstbite.ingest.raw import load_raw
from firstbite.ingest.tables import CITIES, IMPRESSIONS, ORDERS, RESTAURANTS, TABLES, Table
from firstbite.ingest.times import known_zones
from firstbite.ingest.zone_check import refuse_utc_read_as_local
from firstbite.store.files import Files
from firstbite.store.runs import Counts, Finding

LATER = "after the date of the run"  # The SQL files use these words too.
_MOST_UNREADABLE = 0.2
_ADDED = {  # What sql/clean/ adds to a table's own columns.
    "restaurants": ("listed_day",),
    "orders": ("city", "local_at", "day", "meal"),
    "impressions": ("city", "local_at", "day", "meal"),
    "actions": ("city", "day"),
    "starter_lists": ("written_city",),
}


def load_input(
    engine: Engine,
    source: Files,
    settings: Settings,
    day: date,
    tables: Sequence[Table] = TABLES,
    *,
    cache: Files | None = None,
    forgotten: frozenset[str] = frozenset(),
) -> dict[str, Counts]:
    """Leaves a clean table under each input table's name. Raises one error that lists every file's faults.

    With the store as `cache`, only new or changed files are parsed. `forgotten` has the SHA-256 digests of the user ids
    whose rows are left out.
    """
    load_raw(engine, source, settings, day, tables, cache, forgotten)
    engine.put("meal_hours", {"hour": int, "meal": str}, enumerate(meal_by_hour(settings.meals)))
    zones = known_zones(_distinct(engine, CITIES, "timezone"))
    engine.put("known_zones", {"timezone": str, "fixed_minutes": int}, zones)
    if RESTAURANTS in tables:
        hours = _distinct(engine, RESTAURANTS, "opening_hours")
        engine.put("unreadable_hours", {"text": str}, zip(filter(_is_unreadable, hours)))
    counts = {}
    for table in tables:
        if table is IMPRESSIONS:
            engine.build("clean/restaurant_clocks", "clean/repeated_impressions")
        engine.build(f"clean/checked_{table.name}")
        names = [*(column.name for column in table.columns), *_ADDED.get(table.name, ())]
        columns = ", ".join(f'"{name}"' for name in names)
        engine.view(table.name, f"SELECT {columns} FROM checked_{table.name} WHERE fate = 'kept'")
        counts[str(table.name)] = _count(engine, table)
    if ORDERS in tables:
        if settings.input.timezone is None:
            refuse_utc_read_as_local(engine)
        engine.build("clean/attributions", "clean/views")
    return counts


def _distinct(engine: Engine, table: Table, column: str) -> list[str]:
    return [row[column] for row in engine.rows(f"SELECT DISTINCT {column} FROM raw_{table.name} WHERE {column} <> ''")]


def _is_unreadable(hours: str) -> bool:
    try:
        parse_hours(hours)
    except UnreadableHoursError:
        return True
    return False


def _count(engine: Engine, table: Table) -> Counts:
    groups = engine.rows(f"""
        SELECT fate, warning, file, min(line) AS line, count(*) AS n FROM checked_{table.name}
        GROUP BY fate, warning, file
    """)
    (raw,) = engine.rows(f"SELECT count(*) AS n, count({table.event_time or 'line'}) AS dated FROM raw_{table.name}")
    fates = {finding.reason: finding for finding in _findings(groups, "fate")}
    kept, duplicates = (fates.pop(fate).rows if fate in fates else 0 for fate in ("kept", "duplicate"))
    count = Counts(
        rows_in=raw["n"],
        kept=kept,
        duplicates=duplicates,
        set_aside=sum(finding.rows for finding in fates.values()),
        reasons=list(fates.values()),
        warnings=_findings([group for group in groups if group["fate"] == "kept" and group["warning"]], "warning"),
    )
    _refuse_unusable(table, count, undated=raw["n"] - raw["dated"])
    return count


def _findings(groups: list[dict[str, Any]], column: str) -> list[Finding]:
    """The commonest first, each with its first place."""
    findings = []
    ordered = sorted(groups, key=itemgetter(column, "file", "line"))
    for reason, (first, *others) in groupby(ordered, itemgetter(column)):
        rows = first["n"] + sum(group["n"] for group in others)
        findings.append(Finding(reason=reason, rows=rows, file=first["file"], line=first["line"]))
    return sorted(findings, key=lambda finding: -finding.rows)


def _refuse_unusable(table: Table, count: Counts, undated: int) -> None:
    """The gates judge rows by city and day. This catches faults that leave rows with neither."""
    if table.event_time:
        lost = undated
    else:  # A lost user may be a vegetarian. Lost restaurants and cities are judged city by city.
        lost = count.set_aside if table.name == "users" or (table.required and not count.kept) else 0
    # One lost row, such as a line of totals, says nothing about the others.
    if lost > max(_MOST_UNREADABLE * count.rows_in, count.rows_in > 1):
        reasons = "; ".join(str(finding) for finding in count.reasons[:3] if finding.reason != LATER)
        raise RejectedError(f"{lost:,} of the {count.rows_in:,} rows in {table.name} cannot be used. {reasons}.")
    if table.required and not table.event_time and not count.rows_in:
        raise RejectedError(f"The {table.name} table has a header but no rows. Export it again.")
