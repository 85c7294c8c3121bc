"""Loads every input table into the engine, and accounts for each row."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from firstbite.config import Settings, meal_by_hour
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, RejectedError, StoreError
from firstbite.ingest.cache import mark_used, prune_cache
from firstbite.ingest.daily.kept import KeptDay
from firstbite.ingest.daily.log import sum_up_changes, sum_up_whole
from firstbite.ingest.hours import is_readable
from firstbite.ingest.raw import RawInput
from firstbite.ingest.tables import CITIES, IMPRESSIONS, ORDERS, RESTAURANTS, TABLES, Table
from firstbite.ingest.times import known_zones
from firstbite.ingest.zone_check import utc_read_as_local
from firstbite.store.files import Files
from firstbite.store.runs import Counts, Finding

LATER = "after the date of the run"  # The SQL files use these words too.
_UNMATCHED = ("is not in the", "has no city")
_MOST_UNREADABLE = 0.2
_ADDED = {  # What sql/clean/ adds to a table's own columns.
    "restaurants": ("listed_day",),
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
    impressions. `forgotten` has the SHA-256 digests of the user ids whose rows are left out.
    """
    raw, kept_days = RawInput(engine, source, settings, day, tables, cache, forgotten), None
    _raise_all([fault for faults in raw.faults.values() for fault in faults])
    _clean(engine, raw, settings, tables)
    if IMPRESSIONS in tables and cache:
        kept_days = sum_up_changes(engine, cache, raw.typed(IMPRESSIONS), settings, day)
        mark_used(cache, raw.used_keys)
        with suppress(StoreError):  # The next run tries again.
            prune_cache(cache)
    elif IMPRESSIONS in tables:
        sum_up_whole(engine, raw.typed(IMPRESSIONS))
    counts = {str(table.name): _count(engine, table) for table in tables}
    faults = [_unusable(engine, table, counts[table.name]) for table in tables]
    if ORDERS in tables and settings.input.timezone is None:
        faults.append(utc_read_as_local(engine))
    _raise_all([fault for fault in faults if fault])
    return Loaded(counts, kept_days)


def count_readable(engine: Engine, source: Files, settings: Settings, day: date) -> dict[str, Counts]:
    """For input that `load_input` refuses: the faults of single rows, in the files that can be read."""
    raw = RawInput(engine, source, settings, day, TABLES)
    _clean(engine, raw, settings, TABLES)
    sum_up_whole(engine, raw.typed(IMPRESSIONS))
    counts = {str(table.name): _count(engine, table) for table in TABLES}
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


def _clean(engine: Engine, raw: RawInput, settings: Settings, tables: Sequence[Table]) -> None:
    """All but the impressions, which need the others."""
    raw.load()
    engine.put("meal_hours", {"hour": int, "meal": str}, enumerate(meal_by_hour(settings.meals)))
    zones = known_zones(_distinct(engine, CITIES, "timezone"))
    engine.put("known_zones", {"timezone": str, "fixed_minutes": int}, zones)
    if RESTAURANTS in tables:
        hours = _distinct(engine, RESTAURANTS, "opening_hours")
        engine.put("unreadable_hours", {"text": str}, zip(filterfalse(is_readable, hours)))
    for table in (table for table in tables if table is not IMPRESSIONS):
        engine.build(f"clean/checked_{table.name}")
        names = [*(column.name for column in table.columns), *_ADDED.get(table.name, ())]
        columns = ", ".join(f'"{name}"' for name in names)
        engine.view(table.name, f"SELECT {columns} FROM checked_{table.name} WHERE fate = 'kept'")
        undated = f"{table.event_time} IS NULL" if table.event_time else "false"
        engine.view(
            f"fates_of_{table.name}",
            f"SELECT file, line, fate, warning, {undated} AS is_undated, 1 AS n FROM checked_{table.name}",
        )
    if RESTAURANTS in tables:
        engine.build("clean/restaurant_clocks")


def _distinct(engine: Engine, table: Table, column: str) -> list[str]:
    return [row[column] for row in engine.rows(f"SELECT DISTINCT {column} FROM raw_{table.name} WHERE {column} <> ''")]


def _count(engine: Engine, table: Table) -> Counts:
    groups = engine.rows(f"""
        SELECT fate, warning, file, min(line) AS line, sum(n)::BIGINT AS n FROM fates_of_{table.name}
        GROUP BY fate, warning, file
    """)
    fates = {finding.reason: finding for finding in _findings(groups, "fate")}
    kept, duplicates = (fates.pop(fate).rows if fate in fates else 0 for fate in ("kept", "duplicate"))
    return Counts(
        rows_in=sum(group["n"] for group in groups),
        kept=kept,
        duplicates=duplicates,
        set_aside=sum(finding.rows for finding in fates.values()),
        reasons=list(fates.values()),
        warnings=_findings([group for group in groups if group["fate"] == "kept" and group["warning"]], "warning"),
    )


def _findings(groups: list[dict[str, Any]], column: str) -> list[Finding]:
    """The commonest first, each with its first place."""
    findings = []
    ordered = sorted(groups, key=itemgetter(column, "file", "line"))
    for reason, (first, *others) in groupby(ordered, itemgetter(column)):
        rows = first["n"] + sum(group["n"] for group in others)
        findings.append(Finding(reason=reason, rows=rows, file=first["file"], line=first["line"]))
    return sorted(findings, key=lambda finding: -finding.rows)


def _unusable(engine: Engine, table: Table, count: Counts) -> RejectedError | None:
    """The gates judge rows by city and day. This catches faults that leave rows with neither."""
    if table.event_time and count.set_aside:
        lost = engine.rows(f"SELECT sum(n)::BIGINT AS n FROM fates_of_{table.name} WHERE is_undated")[0]["n"] or 0
    else:  # A lost user may be a vegetarian. Lost restaurants and cities are judged city by city.
        lost = count.set_aside if table.name == "users" or (table.required and not count.kept) else 0
    # One lost row, such as a line of totals, says nothing about the others.
    if lost > max(_MOST_UNREADABLE * count.rows_in, count.rows_in > 1):
        reasons = "; ".join(str(finding) for finding in count.reasons[:3] if finding.reason != LATER)
        return RejectedError(f"{lost:,} of the {count.rows_in:,} rows in {table.name} cannot be used. {reasons}.")
    if table.required and not table.event_time and not count.rows_in:
        return RejectedError(f"The {table.name} table has a header but no rows. Fill it in, or export it again.")
    return None
