"""Runs files of sql/ on DuckDB over rows that a test writes out, and returns the rows that come of them."""

import re
from datetime import date, timedelta

import pyarrow as pa

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.gates.suites import TABLES, read_suite
from firstbite.ingest.values import raw_schema

DAY = date(2027, 3, 20)
_TYPES = {
    "text": pa.string(),
    "integer": pa.int32(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


def ago(days):
    return DAY - timedelta(days)


def schema(columns):
    """Reads `city day:date`, where a column with no type is text."""
    return pa.schema((name, _TYPES[kind or "text"]) for name, kind in re.findall(r"(\w+):?(\w*)", columns))


def contract_schema(name):
    columns = read_suite(f"tables/{name}")[0]["kwargs"]["columns"]
    return pa.schema({column: _TYPES[kind] for column, kind in columns.items()})


def table(columns, rows=()):
    """Makes a table of dicts. A column that a row leaves out is null, and a time may be written as text."""
    columns = schema(columns) if isinstance(columns, str) else columns
    unknown = {name for row in rows for name in row} - set(columns.names)
    assert not unknown, f"There are no such columns: {unknown}"
    return pa.table({field.name: pa.array([row.get(field.name) for row in rows]).cast(field.type) for field in columns})


def raw(input_table, rows):
    """Makes an input table as it is read from one file, before any cleaning."""
    return table(raw_schema(input_table), [{"file": "export", "line": n} | row for n, row in enumerate(rows, 1)])


def engine_with(parameters=None, **tables):
    """Every clean table is there, as its contract states it. Give any other as a `table`, or as dicts with no nulls."""
    engine = DuckEngine(DAY, Settings())
    engine.parameters |= parameters or {}
    for name, rows in (dict.fromkeys(TABLES, ()) | tables).items():
        if not isinstance(rows, pa.Table):
            rows = table(contract_schema(name), rows) if name in TABLES else pa.Table.from_pylist(rows)
        engine.register(name, rows)
    return engine


def run(*files, select="*", parameters=None, **tables):
    """Builds the files in turn, and returns the last one's rows as sorted tuples of the selected columns."""
    with engine_with(parameters, **tables) as engine:
        engine.build(*files)
        rows = engine.rows(f"SELECT {select} FROM {files[-1].rpartition('/')[2]} ORDER BY ALL")
    return [tuple(row.values()) for row in rows]
