"""Turns a table's text cells into typed columns, and notes what is wrong with each row."""

import duckdb
import pyarrow as pa

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest import times
from firstbite.ingest.tables import Column, Table
from firstbite.words import plain

MAX_CELL_LENGTH = 100_000
# What databases and data frames write for "nothing". "NA" and "None" can be names, so text keeps them.
_NULL_IN_TEXT = ["", "NULL", "null", "\\N", "NaN", "nan", "#N/A"]
_NULL_ELSEWHERE = [*_NULL_IN_TEXT, "NA", "N/A", "n/a", "None", "NaT", "-", "0000-00-00", "0000-00-00 00:00:00"]
_NULL_USER = [*_NULL_IN_TEXT, "None", "undefined", "guest", "Guest", "anonymous"]
_BLANK = r"[\s\pZ\x00\x{feff}\x{200b}]"
_OTHER_DIGITS = "".join(chr(zero + n) for zero in (0x0660, 0x0966, 0x0B66, 0xFF10) for n in range(10))
_UNITS = r"^(\pL+\.|[^\d.,+-])*|\s*(/-|\pL[^\d]*|\p{Sc})$"
_EXPECTED = {
    "number": "a number from {0:g} to {1:g}",
    "amount": "an amount",
    "count": "a whole number",
    "whole": "a whole number from {0:g} to {1:g}",
    "time": "a time such as 2027-03-20 19:30:00",
    "date": "a date such as 2027-03-20",
}


def type_cells(
    database: duckdb.DuckDBPyConnection, cells: pa.Table, table: Table, mapping: TableMapping, source_zone: str | None
) -> None:
    """Creates raw_NAME: `file`, `line`, the typed columns, and the row's `problem` and `warning`, if any.

    A time column has a twin, COLUMN_is_utc. Where that is false, the time is on the city's own clock.
    """
    present = [column for column in table.columns if column.name in cells.column_names]
    database.register("cells", cells)
    trimmed = [f'{_trimmed(c) if c in present else "NULL::TEXT"} AS "{c.name}"' for c in table.columns]
    filled = ", ".join(["problem", *(f'"{column.name}"' for column in present if column.name not in mapping.constants)])
    database.execute(f"""
        CREATE OR REPLACE TABLE texts AS
        FROM (SELECT file, line, problem, {", ".join(trimmed)} FROM cells) WHERE coalesce({filled}) IS NOT NULL
    """)
    database.unregister("cells")
    _refuse_lost_values(database, present)

    typed, problems, warnings = [], ["problem"], ["NULL::TEXT"]
    date_order = mapping.date_order or _date_order(database, table)
    for column in table.columns:
        text = f'"{column.name}"'
        value = _value(database, column, mapping, date_order)
        if column.kind == "time":
            absolute = times.is_absolute(text)
            if source_zone:
                declared = f"{times.has_clock(text)} AND NOT {absolute}"
                value = f"if({declared}, to_utc_timestamp({value}, {_literal(source_zone)}), {value})"
                absolute = f"{absolute} OR {times.has_clock(text)}"
            typed.append(f"({absolute}) AS {column.name}_is_utc")
        typed.append(f"{value} AS typed_{column.name}")
        if column.required and not (column.name == "user_id" and table.event_time):  # An event may be a guest's.
            problems.append(f"CASE WHEN {text} IS NULL THEN '{column.name} is empty' END")
        if column.kind not in ("id", "text", "list"):
            unreadable = f"{text} IS NOT NULL AND typed_{column.name} IS NULL"
            finding = f"CASE WHEN {unreadable} THEN {_literal(_complaint(table, column))} END"
            (warnings if column.descriptive else problems).append(finding)

    final = [f'{_final(column)} AS "{column.name}"' for column in table.columns]
    final += [f"{column.name}_is_utc" for column in table.columns if column.kind == "time"]
    database.execute(f"""
        CREATE OR REPLACE TABLE raw_{table.name} AS
        SELECT file, line, {", ".join(final)},
            coalesce({", ".join(problems)}) AS problem, coalesce({", ".join(warnings)}) AS warning
        FROM (SELECT *, {", ".join(typed)} FROM texts);
        DROP TABLE texts
    """)


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _trimmed(column: Column) -> str:
    raw = f'"{column.name}"'
    text = f"regexp_replace({raw}, '^{_BLANK}+|{_BLANK}+$', '', 'g')"
    if column.kind != "id":
        text = rf"nfc_normalize(regexp_replace({text}, '[\s\pZ]+', ' ', 'g'))"
    if column.kind not in ("id", "text", "list"):
        text = f"translate({text}, '{_OTHER_DIGITS}', '{'0123456789' * (len(_OTHER_DIGITS) // 10)}')"
    # Nearly every cell is tidy already, and one match is far cheaper than the rewriting.
    text = f"if(regexp_full_match({raw}, '[!-~]+( [!-~]+)*'), {raw}, {text})"
    nulls = _NULL_IN_TEXT if column.kind in ("id", "text") else _NULL_ELSEWHERE
    nothing = ", ".join(map(_literal, _NULL_USER if column.name == "user_id" else nulls))
    return f"CASE WHEN {text} NOT IN ({nothing}) THEN {text} END"


def _refuse_lost_values(database: duckdb.DuckDBPyConnection, columns: list[Column]) -> None:
    tests = {
        f'strlen("{c.name}") > {MAX_CELL_LENGTH}': f"{c.name} is over {MAX_CELL_LENGTH:,} bytes long. Shorten it."
        for c in columns
    } | {
        rf"""regexp_full_match("{c.name}", '\d([.,]\d+[eE]\+?|[eE]\+)\d\d')""": (
            f"{c.name} looks like 9.91E+15: a spreadsheet has rounded it, and its digits are lost. "
            "Export the file again with that column as text."
        )
        for c in columns
        if c.kind == "id"
    }
    findings = ", ".join(["NULL", *(f"if({test}, {_literal(message)}, NULL)" for test, message in tests.items())])
    query = f"SELECT file, line, coalesce({findings}) AS found FROM texts WHERE found IS NOT NULL ORDER BY ALL LIMIT 1"
    if found := database.execute(query).fetchall():
        raise RejectedError("{}, row {}: {}".format(*found[0]))


def _date_order(database: duckdb.DuckDBPyConnection, table: Table) -> str:
    """Whether 03/04/2027 has its day or its month first, going by the table's other dates."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns if column.kind in ("time", "date"))
    day_first, month_first, unclear = database.execute(f"""
        WITH written AS (SELECT file || ', row ' || line AS place, unnest([{columns}]) AS text FROM texts),
        parts AS (
            SELECT place || ': ' || text AS example,
                regexp_extract(text, '{times.NUMERIC_DATE}', 1)::INT AS one,
                regexp_extract(text, '{times.NUMERIC_DATE}', 2)::INT AS two
            FROM written WHERE regexp_matches(text, '{times.NUMERIC_DATE}')
        )
        SELECT count(*) FILTER (one > 12 AND two <= 12), count(*) FILTER (two > 12 AND one <= 12),
            min(example) FILTER (one <= 12 AND two <= 12 AND one <> two)
        FROM parts
    """).fetchall()[0]
    if unclear and bool(day_first) == bool(month_first):
        raise RejectedError(
            f"{unclear} could have its day or its month first, and the other dates do not settle it. Write dates as "
            f'2027-03-20, or set date_order = "day-first" or "month-first" under [tables.{table.name}] in the settings.'
        )
    return "month-first" if month_first > day_first else "day-first"


def _value(database: duckdb.DuckDBPyConnection, column: Column, mapping: TableMapping, date_order: str) -> str:
    """SQL for the column's typed value, which is null where the text cannot be read."""
    text = f'"{column.name}"'
    match column.kind:
        case "time" | "date":
            moment = times.timestamp(text, date_order, apply_offset=column.kind == "time")
            # Year 9999 is how databases write "never"; any later and a change of zone would overflow it.
            moment = f"list_transform([{moment}], lambda m: if(year(m) >= 1900, least(m, '9000-01-01'), NULL))[1]"
            return f"{moment}::DATE" if column.kind == "date" else moment
        case "list":
            # Also takes ["a", "b"] and {a,b}, as JSON and PostgreSQL write lists.
            bare = rf"""regexp_replace({text}, '^[\[{{][''"]?|[''"]?[\]}}]$', '', 'g')"""
            return rf"""nullif(trim(regexp_replace({bare}, '[''"]?( ?[,;|] ?)+[''"]?', ',', 'g'), ','), '')"""
        case "word":
            own = mapping.values.get(column.name, {})
            found = [word for (word,) in database.execute(f"SELECT DISTINCT {text} FROM texts LIMIT 1000").fetchall()]
            meanings = {word: _meaning(word, column, own) for word in found if word}
            cases = [f"WHEN {_literal(word)} THEN {_literal(to)}" for word, to in meanings.items() if to is not None]
            return f"CASE {text} {' '.join(cases)} END" if cases else "NULL::TEXT"
        case "id":
            # pandas writes a whole column of numeric ids as 7.0 once one of them is missing.
            are_floats = database.execute(
                rf"SELECT bool_and(regexp_full_match({text}, '\d+\.0')) FROM texts"
            ).fetchall()
            return f"left({text}, -2)" if are_floats[0][0] else text
        case "count":
            return rf"try_cast(regexp_replace({text}, '[.,]0$|[.,]00$|[ .,]', '', 'g') AS UINTEGER)"
        case "number" | "amount" | "whole":
            return _number(database, column)
    return text


def _meaning(word: str, column: Column, own: dict[str, str]) -> str | None:
    """The contract's word, "" for a word that means unknown, and None for one that we cannot read."""
    word = next((ours for theirs, ours in own.items() if theirs.lower() == word.lower()), word)
    if not word or plain(word) in column.words:
        return column.words.get(plain(word)) or ""
    return None


def _number(database: duckdb.DuckDBPyConnection, column: Column) -> str:
    text = f'"{column.name}"'
    bare = f"regexp_replace(replace({text}, '\u2212', '-'), '{_UNITS}', '', 'g')"
    if column.kind == "amount":
        bare = f"regexp_replace({bare}, '[ ''\u2019]', '', 'g')"
        thousands = "." if _has_decimal_commas(database, bare) else ","
        value = f"try_cast(replace(replace({bare}, '{thousands}', ''), ',', '.') AS DOUBLE)"
    else:
        # These never reach the thousands, so a comma is a decimal mark. Only a unit that we use may follow.
        bare = f"regexp_replace(lower({text}), ' ?(kms?|mins?|minutes|s|secs?|seconds|°)$', '')"
        value = f"coalesce(try_cast({text} AS DOUBLE), try_cast(translate({bare}, ',\u2212', '.-') AS DOUBLE))"
    fits = f"{value} BETWEEN {column.bounds[0]} AND {column.bounds[1]}"
    if column.kind == "whole":
        return f"CASE WHEN {fits} AND {value} % 1 = 0 THEN {value}::INT END"
    return f"CASE WHEN {fits} THEN {value} END"


def _has_decimal_commas(database: duckdb.DuckDBPyConnection, amount: str) -> bool:
    """1,200 and 1.200 are read the way that the column's other amounts point."""
    commas, points, hundreds, grouped_by_points = database.execute(rf"""
        SELECT count(*) FILTER (regexp_matches(a, ',(\d\d?|\d{{4,}})$|^0,|\..*[.,]')),
            count(*) FILTER (regexp_matches(a, '\.(\d\d?|\d{{4,}})$|^0\.|,.*[.,]')),
            count(*) FILTER (regexp_full_match(a, '\d{{3}}')),
            count(*) FILTER (regexp_full_match(a, '\d{{1,3}}\.\d{{3}}'))
        FROM (SELECT {amount} AS a FROM texts)
    """).fetchall()[0]
    return bool(commas > points or (not points and hundreds and grouped_by_points))


def _final(column: Column) -> str:
    typed = f"typed_{column.name}"
    if column.name in ("lat", "lon"):  # Half a location is none, and apps send 0, 0 when they have none.
        return f"CASE WHEN abs(typed_lat) + abs(typed_lon) > 0 THEN {typed} END"
    return f"nullif({typed}, '')" if column.kind == "word" else typed


def _complaint(table: Table, column: Column) -> str:
    if column.kind == "word":
        words = " or ".join(sorted({word for word in column.words.values() if word}))
        return f"{column.name} is not {words}; map the word under [tables.{table.name}.values.{column.name}]"
    return f"{column.name} is not {_EXPECTED[column.kind].format(*column.bounds)}"
