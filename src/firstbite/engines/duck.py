"""Runs the SQL on DuckDB, in this process."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from firstbite.config import Settings
from firstbite.engines import Engine, Item, Result
from firstbite.errors import RejectedError

# Spark has these two built in, and they are the only safe way to change zones on both engines.
_SPARK_FUNCTIONS = """
CREATE MACRO from_utc_timestamp(moment, zone) AS timezone(zone, moment::TIMESTAMPTZ);
CREATE MACRO to_utc_timestamp(moment, zone) AS timezone(zone, moment)::TIMESTAMP;
"""
_THREADS = min(8, os.cpu_count() or 1)
_MEMORY_LIMIT = """
SELECT least(
    parse_formatted_bytes(current_setting('memory_limit')), 800e6::BIGINT * greatest(2, current_setting('threads'))
)
"""


def connect(**config: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **config})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false;" + _SPARK_FUNCTIONS)


class DuckEngine(Engine):
    hash_function = "hash"
    rows_at_once = 2_000_000  # So that none of them spills to disk.

    def __init__(self, day: date, settings: Settings) -> None:
        super().__init__(day, settings)
        self._scratch = TemporaryDirectory(prefix="firstbite-")
        self.connection = connect(temp_directory=self._scratch.name)
        self._kinds: dict[str, str] = {}
        # Left alone, DuckDB fills most of the machine before it spills to disk.
        (limit,) = self.connection.sql(_MEMORY_LIMIT).fetchall()[0]
        self.connection.execute(f"SET memory_limit = '{limit} bytes'")

    def close(self) -> None:
        self.connection.close()
        self._scratch.cleanup()

    def table(self, name: str, query: str) -> None:
        used = {key: self.parameters[key] for key in re.findall(r"\$([a-z_]+)", query)}
        self._make_way(name, "TABLE")
        try:
            self.connection.execute(f"CREATE TABLE {name} AS\n{query}", used)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise RejectedError(
                f"DuckDB ran out of room for {name}: {str(error).splitlines()[0]}. "
                "Point TMPDIR at a larger disk, or use --engine spark."
            ) from error

    def view(self, name: str, query: str) -> None:
        self._make_way(name, "VIEW")
        self.connection.execute(f"CREATE VIEW {name} AS {query}")

    def register(self, name: str, rows: pa.Table) -> None:
        self._make_way(name, "VIEW")
        self.connection.from_arrow(rows).create_view(name)

    def drop(self, name: str) -> None:
        if kind := self._kinds.pop(name, None):
            self.connection.execute(f"DROP {kind} IF EXISTS {name}")
            shutil.rmtree(Path(self._scratch.name, name), ignore_errors=True)

    def _make_way(self, name: str, kind: str) -> None:
        self.drop(name)
        self._kinds[name] = kind

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        return self.connection.sql(query, params=parameters or None).to_arrow_table()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(work, items))

    def load(
        self, name: str, schema: pa.Schema, produce: Callable[[Item], Iterable[bytes]], items: Sequence[Item]
    ) -> None:
        self._make_way(name, "VIEW")
        (folder := Path(self._scratch.name, name)).mkdir()

        def spool(item: Item) -> list[str]:
            paths = []
            for data in produce(item):
                paths.append(str(path := folder / f"{uuid.uuid4().hex}.parquet"))
                path.write_bytes(data)
            return paths

        if paths := [path for found in self.map(spool, items) for path in found]:
            self.connection.read_parquet(paths, hive_partitioning=False).create_view(name)
        else:
            self.register(name, schema.empty_table())

    def map_groups(self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        columns = ", ".join(keys)
        started: list[Future[Result]] = []
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE grouped AS FROM ({query}) ORDER BY {columns}")
        sizes = self.connection.sql(f"SELECT count(*) FROM grouped GROUP BY {columns} ORDER BY {columns}").fetchall()
        reader = self.connection.sql("FROM grouped").to_arrow_reader(100_000)
        rows = reader.schema.empty_table()
        with ThreadPoolExecutor(_THREADS) as threads:
            for (size,) in sizes:
                while len(rows) < size:
                    rows = pa.concat_tables([rows, pa.table(reader.read_next_batch())])
                if len(started) >= 2 * _THREADS:  # Only a few groups are in memory at a time.
                    started[-2 * _THREADS].result()
                started.append(threads.submit(work, rows.slice(0, size)))
                rows = rows.slice(size)
        reader.read_all()  # DuckDB takes no other query until a stream has ended.
        self.connection.execute("DROP TABLE grouped")
        return [future.result() for future in started]
