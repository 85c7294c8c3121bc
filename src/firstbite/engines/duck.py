"""Runs the SQL on DuckDB, in this process."""

import errno
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Self, cast

import duckdb
import numpy as np
import pyarrow as pa
from loky import ProcessPoolExecutor

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, RejectedError
from firstbite.limits import usable_cores, usable_memory
from firstbite.scratch import scratch_folder

# Spark has these two built in, and they are the only safe way to change zones on both engines.
_SPARK_FUNCTIONS = """
CREATE MACRO from_utc_timestamp(moment, zone) AS timezone(zone, moment::TIMESTAMPTZ);
CREATE MACRO to_utc_timestamp(moment, zone) AS timezone(zone, moment)::TIMESTAMP;
"""
_MOST_WORKERS = 8  # Each holds a piece of the input, or a city.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_ROWS_A_FETCH = 500_000
_BYTES_A_THREAD = 800_000_000
_DISK_IS_FULL = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "max_temp_directory_size")


def connect(**config: str) -> duckdb.DuckDBPyConnection:
    # Left alone, DuckDB takes four fifths of the memory before it spills to disk. The models and Arrow need room too.
    memory = min(usable_memory() // 2, _BYTES_A_THREAD * max(2, usable_cores()))
    threads = min(usable_cores(), max(2, 4 * memory // _BYTES_A_THREAD))  # Each needs memory that cannot spill.
    limits = {"memory_limit": f"{memory} bytes", "threads": str(threads)}
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **limits, **config})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false;" + _SPARK_FUNCTIONS)


class DuckEngine(Engine):
    def __init__(self, day: date, settings: Settings, *, is_worker: bool = False) -> None:
        """A worker's engine shares its machine with other tasks, and so takes one core's part of it."""
        super().__init__(day, settings)
        self._resources = ExitStack()
        self._scratch = self._resources.enter_context(scratch_folder())
        self._settings = settings
        self._threads = 1 if is_worker else min(_MOST_WORKERS, usable_cores())
        limits = {"threads": "1", "memory_limit": f"{_BYTES_A_THREAD} bytes"} if is_worker else {}
        self.connection = connect(temp_directory=str(self._scratch), **limits)
        self.connection.execute("SET parquet_metadata_cache = true")  # A loaded file never changes.
        self.connection.execute("SET preserve_insertion_order = false")  # As on Spark.
        self._kinds: dict[str, str] = {}
        self._spooled: dict[str, dict[object, list[Path]]] = defaultdict(dict)  # The last load of each name.

    def close(self) -> None:
        self.connection.close()
        self._resources.close()

    def start_over(self, day: date) -> Self:
        for name in list(self._kinds):
            self.drop(name)
        return super().start_over(day)

    def table(self, name: str, query: str) -> None:
        self._make_way(name, "TABLE")
        self._make_offered(query)
        with _explained(name):
            self.connection.execute(f"CREATE TABLE {name} AS\n{self._filled(query)}")

    def view(self, name: str, query: str) -> None:
        self._make_way(name, "VIEW")
        self._make_offered(query)
        with _explained(name):
            self.connection.execute(f"CREATE VIEW {name} AS\n{self._filled(query)}")

    def _filled(self, query: str) -> str:
        """A view cannot have parameters. These are our own dates and numbers, and DuckDB itself spells them."""
        return re.sub(r"\$([a-z_]+)", lambda name: f"({duckdb.ConstantExpression(self.parameters[name[1]])})", query)

    def register(self, name: str, rows: pa.Table) -> None:
        self._make_way(name, "VIEW")
        self.connection.from_arrow(rows).create_view(name)

    def drop(self, name: str) -> None:
        self._offered.pop(name, None)
        if kind := self._kinds.pop(name, None):
            self.connection.execute(f"DROP {kind} IF EXISTS {name}")

    def _make_way(self, name: str, kind: str) -> None:
        self.drop(name)
        self._kinds[name] = kind

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        self._make_offered(query)
        with _explained("a query"):
            return self.connection.sql(query, params=parameters or None).to_arrow_table()

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], *, in_processes: bool = False
    ) -> list[Result]:
        if in_processes:
            # The timeout ends the workers of a run that was killed.
            with ProcessPoolExecutor(self._threads, timeout=30, env=_ONE_THREAD) as processes:
                return list(processes.map(work, items))
        with ThreadPoolExecutor(self._threads) as threads:
            return list(threads.map(work, items))

    def load[Item](
        self,
        name: str,
        schema: pa.Schema,
        produce: Callable[[Item], Iterable[bytes]],
        items: Sequence[Item],
        *,
        size: float = 0,
    ) -> None:
        self._make_way(name, "VIEW")
        spooled = self._spooled[name]
        for path in [path for item in spooled.keys() - items for path in spooled.pop(item)]:
            path.unlink()

        def spool(item: Item) -> list[Path]:
            paths = []
            for data in produce(item):
                paths.append(path := self._scratch / f"{uuid.uuid4().hex}.parquet")
                path.write_bytes(data)
            return paths

        new = [item for item in items if item not in spooled]
        spooled.update(zip(new, self.map(spool, new), strict=True))
        if paths := [str(path) for item in items for path in spooled[item]]:
            with _explained(name):
                self.connection.read_parquet(paths, hive_partitioning=False).create_view(name)
        else:
            self.register(name, schema.empty_table())

    def hold(self, name: str) -> None:
        self.table("held", f"SELECT * FROM {name}")
        self._make_way(name, self._kinds.pop("held"))
        self.connection.execute(f"ALTER TABLE held RENAME TO {name}")

    def share_out[Item, Result](
        self, work: Callable[[Engine, Item], Result], items: Mapping[Item, int], tables: Collection[str]
    ) -> list[Result]:
        """An engine for each core keeps them all busy, where one engine would wait for Python between its queries."""
        has_room = usable_memory() // 2 >= self._threads * _BYTES_A_THREAD
        if has_room and min(len(items), self._threads) > 1 and max(items.values()) <= self.rows_at_once:
            return self.map(self.on_worker(work, tables), list(items))
        return super().share_out(work, items, tables)

    def on_worker[Item, Result](
        self, work: Callable[[Engine, Item], Result], tables: Collection[str]
    ) -> Callable[[Item], Result]:
        """Returns the work as a function that any process can run, on an engine of its own with these tables."""
        sent = {name: self.fetch(f"SELECT * FROM {name}") for name in tables}
        return partial(_on_worker, work, cast(date, self.parameters["day"]), self._settings, sent)

    def map_groups[Result](self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        """Arrow groups the rows, a run of the first key's values at a time. DuckDB would have to sort them."""
        results, rows_so_far = [], 0
        runs: dict[int, list[object]] = defaultdict(list)
        for row in self.rows(f"SELECT {keys[0]} AS key, count(*) AS n FROM ({query}) GROUP BY 1 ORDER BY 1"):
            runs[rows_so_far // _ROWS_A_FETCH].append(row["key"])
            rows_so_far += row["n"]
        for run in runs.values():
            within = f"FROM ({query}) WHERE {keys[0]} BETWEEN $first AND $last"
            rows = self.fetch(within, first=run[0], last=run[-1]).combine_chunks()
            numbered = rows.select(keys).append_column("row", pa.array(np.arange(len(rows))))
            groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])["row_list"]
            results += self.map(partial(_on_group, work, rows), [group.values for group in groups])
        return results


@contextmanager
def _explained(work: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        cause = str(error).splitlines()[0]
        if any(words in str(error) for words in _DISK_IS_FULL):
            remedy = "Point TMPDIR at a larger disk, or use --engine spark."
            raise RejectedError(f"DuckDB ran out of disk for {work}: {cause}. {remedy}") from error
        if isinstance(error, duckdb.OutOfMemoryException):
            remedy = "Give the machine or the container more, or use --engine spark."
            raise RejectedError(f"DuckDB ran out of memory for {work}: {cause}. {remedy}") from error
        remedy = "Check that nothing cleans or locks TMPDIR, and run it again."
        if os.strerror(errno.EMFILE) in cause:
            remedy = "Raise `ulimit -n`, and run it again."
        raise FirstbiteError(f"DuckDB could not use a file for {work}: {cause}. {remedy}") from error


def _on_group[Result](work: Callable[[pa.Table], Result], rows: pa.Table, places: pa.Array) -> Result:
    return work(rows.take(places))


def _on_worker[Item, Result](
    work: Callable[[Engine, Item], Result], day: date, settings: Settings, tables: Mapping[str, pa.Table], item: Item
) -> Result:
    with DuckEngine(day, settings, is_worker=True) as engine:
        for name, rows in tables.items():
            engine.register(name, rows)
        return work(engine, item)
