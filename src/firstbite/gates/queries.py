"""Runs the queries in sql/gates/ whose results are small enough to fetch."""

import pyarrow as pa

from firstbite.engines import Engine


def fetch_query(engine: Engine, name: str) -> pa.Table:
    """Builds sql/gates/NAME.sql and returns its rows."""
    engine.build(f"gates/{name}")
    return fetch_table(engine, name)


def fetch_table(engine: Engine, name: str) -> pa.Table:
    """Returns a small table's rows, sorted by each column in turn, so that messages come in one order."""
    rows = engine.fetch(f"SELECT * FROM {name}")
    return rows.sort_by([(column, "ascending") for column in rows.column_names])
