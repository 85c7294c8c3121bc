"""Accounts for each input row, from the views all_row_statuses_of_NAME."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from firstbite.engines import Engine
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Table
from firstbite.store.parquet import to_parquet
from firstbite.store.runs import Counts, Finding

LATER = "after the date of the run"  # The SQL files use these words too.
STORED = "store:"  # Starts the `file` of a row that came from the lake. The SQL files use it too.
_MOST_UNREADABLE = 0.2
_SET_ASIDE = pa.schema({"table": pa.string(), "file": pa.string(), "row": pa.int64(), "reason": pa.string()})


def count_rows(engine: Engine, tables: Sequence[Table]) -> dict[str, Counts]:
    """Also makes the table `status_counts`, which `count_stored` and `unusable` read."""
    _unite(engine, [table.name for table in tables])
    engine.build("clean/status_counts")
    groups = engine.rows("SELECT * FROM status_counts WHERE NOT is_stored")
    return {table.name: _counts([row for row in groups if row["table_name"] == table.name]) for table in tables}


def _unite(engine: Engine, tables: Sequence[str]) -> None:
    columns = "file, line, row_status, warning, is_undated, n"
    selects = (f"SELECT '{table}' AS table_name, {columns} FROM all_row_statuses_of_{table}" for table in tables)
    engine.view("all_row_statuses", " UNION ALL ".join(selects))


def _counts(groups: list[dict[str, Any]]) -> Counts:
    row_statuses = {finding.reason: finding for finding in _findings(groups, "row_status")}
    kept, duplicates = (
        row_statuses.pop(row_status).rows if row_status in row_statuses else 0 for row_status in ("kept", "duplicate")
    )
    return Counts(
        rows_in=sum(group["n"] for group in groups),
        kept=kept,
        duplicates=duplicates,
        set_aside=sum(finding.rows for finding in row_statuses.values()),
        reasons=list(row_statuses.values()),
        warnings=_findings(
            [group for group in groups if group["row_status"] == "kept" and group["warning"]], "warning"
        ),
    )


def count_stored(engine: Engine, table: str) -> int:
    return sum(row["n"] for row in _status_counts(engine, table) if row["is_stored"] and row["row_status"] == "kept")


def _status_counts(engine: Engine, table: str) -> list[dict[str, Any]]:
    return engine.rows("SELECT * FROM status_counts WHERE table_name = $name", name=table)


def _findings(groups: list[dict[str, Any]], column: str) -> list[Finding]:
    """The commonest first, each with its first place."""
    findings = []
    ordered = sorted(groups, key=itemgetter(column, "file", "line"))
    for reason, (first, *others) in groupby(ordered, itemgetter(column)):
        rows = first["n"] + sum(group["n"] for group in others)
        findings.append(Finding(reason=reason, rows=rows, file=first["file"], line=first["line"]))
    return sorted(findings, key=lambda finding: -finding.rows)


def unusable(engine: Engine, table: Table, count: Counts) -> RejectedError | None:
    """The gates judge rows by city and day. This catches faults that leave rows with neither."""
    if table.event_time and count.set_aside:
        lost = sum(row["undated"] for row in _status_counts(engine, table.name))
    else:  # A lost user may be a vegetarian. Lost restaurants and cities are judged city by city.
        lost = count.set_aside if table.name == "users" or (table.required and not count.kept) else 0
    # One lost row, such as a line of totals, says nothing about the others.
    if lost > max(_MOST_UNREADABLE * count.rows_in, count.rows_in > 1):
        reasons = "; ".join(str(finding) for finding in count.reasons[:3] if finding.reason != LATER)
        return RejectedError(f"{lost:,} of the {count.rows_in:,} rows in {table.name} cannot be used. {reasons}.")
    if table.required and not table.event_time and not count.rows_in:
        return RejectedError(f"The {table.name} table has a header but no rows. Fill it in, or export it again.")
    return None


def set_aside_rows(engine: Engine, tables: Sequence[str]) -> bytes:
    """Returns, as Parquet, where each row of these tables that was set aside is, and why."""
    if not tables:
        return to_parquet(_SET_ASIDE.empty_table())
    _unite(engine, tables)
    engine.build("clean/set_aside_rows")
    rows = engine.fetch("SELECT * FROM set_aside_rows ORDER BY ALL")
    return to_parquet(rows.rename_columns(_SET_ASIDE.names).cast(_SET_ASIDE))
