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
FROM_INPUT = f"file NOT LIKE '{STORED}%'"
_MOST_UNREADABLE = 0.2
_MOST_SET_ASIDE = 100_000


def count_rows(engine: Engine, table: Table) -> Counts:
    groups = engine.rows(f"""
        SELECT row_status, warning, file, min(line) AS line, sum(n)::BIGINT AS n FROM all_row_statuses_of_{table.name}
        WHERE {FROM_INPUT}
        GROUP BY row_status, warning, file
    """)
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
    query = (
        f"SELECT sum(n)::BIGINT AS n FROM all_row_statuses_of_{table} WHERE row_status = 'kept' AND NOT ({FROM_INPUT})"
    )
    return engine.rows(query)[0]["n"] or 0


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
        lost = (
            engine.rows(f"SELECT sum(n)::BIGINT AS n FROM all_row_statuses_of_{table.name} WHERE is_undated")[0]["n"]
            or 0
        )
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
    """Where each row that was set aside is, and why. Its values stay in the input: they may be anything."""
    found = [
        pa.schema({"table": pa.string(), "file": pa.string(), "row": pa.int64(), "reason": pa.string()}).empty_table()
    ]
    for table in tables:
        found.append(
            engine.fetch(f"""
                SELECT '{table}' AS "table", file, line::BIGINT AS "row", row_status AS reason
                FROM all_row_statuses_of_{table}
                WHERE row_status NOT IN ('kept', 'duplicate', '{LATER}') AND {FROM_INPUT}
                ORDER BY file, line LIMIT {_MOST_SET_ASIDE}
            """)
        )
    return to_parquet(pa.concat_tables(found))
