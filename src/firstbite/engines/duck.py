"""Runs the files in sql/ on DuckDB."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from importlib.resources import files
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import pandas as pd
import pyarrow as pa

from firstbite.config import Settings

# Spark has these two built in, and they are the only safe way to change zones on both engines.
_SPARK_FUNCTIONS = """
CREATE MACRO from_utc_timestamp(moment, zone) AS timezone(zone, moment::TIMESTAMPTZ);
CREATE MACRO to_utc_timestamp(moment, zone) AS timezone(zone, moment)::TIMESTAMP;
"""
_ARROW_TYPES = {str: pa.string(), int: pa.int32(), float: pa.float64(), date: pa.date32()}


class Engine:
    """A scratch database. Jobs hand each other named tables through it."""

    def __init__(self, day: date, settings: Settings) -> None:
        sections = settings.input, settings.popularity, settings.models
        self._parameters = {"day": day} | {name: value for section in sections for name, value in section}
        self._spill = TemporaryDirectory(prefix="firstbite-")
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self._spill.name}
        )
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false;" + _SPARK_FUNCTIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self._spill.cleanup()

    def build(self, *names: str) -> None:
        """Runs each sql/FOLDER/NAME.sql into a table called NAME."""
        for name in names:
            query = files("firstbite.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")
            used = {key: self._parameters[key] for key in re.findall(r"\$([a-z_]+)", query)}
            self.connection.execute(f"CREATE OR REPLACE TABLE {name.rpartition('/')[2]} AS\n{query}", used)

    def view(self, name: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def put(self, name: str, columns: Mapping[str, type], rows: Iterable[Sequence[object]]) -> None:
        """Makes a small table from Python's values."""
        schema = pa.schema({column: _ARROW_TYPES[kind] for column, kind in columns.items()})
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        self.connection.register(name, pa.Table.from_pylist(records, schema))

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        return self.connection.sql(query, params=parameters or None).to_arrow_table()

    def split(self, table: str, key: str = "vantage") -> defaultdict[Any, pa.Table]:
        """The table's rows for each value of its first column, sorted, and without that column."""
        rows = self.fetch(f"SELECT * FROM {table} ORDER BY ALL").combine_chunks()
        rest, start = rows.drop_columns(key), 0
        parts: defaultdict[Any, pa.Table] = defaultdict(rest.schema.empty_table)
        for run in rows[key].value_counts().to_pylist():
            parts[run["values"]] = rest.slice(start, run["counts"])
            start += run["counts"]
        return parts

    def rows(self, query: str, **parameters: object) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.fetch(query, **parameters).to_pylist()
        return rows

    def frame(self, query: str, **parameters: object) -> pd.DataFrame:
        return self.fetch(query, **parameters).to_pandas(date_as_object=False)
