"""Gives Spark the work on events and users, and any table that is large. The rest runs on DuckDB, on the driver."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Self

import pyarrow as pa

from firstbite.config import Settings
from firstbite.engines import Engine, names_in
from firstbite.engines.duck import DuckEngine
from firstbite.engines.spark import SparkEngine

# Spark pays for each job that it starts, so DuckDB is quicker on anything that the driver can hold.
DRIVER_ROWS = 20_000_000  # The rows of a stored table that the driver reads itself.
TASK_ROWS = 5_000_000  # The rows that one worker takes on alone. More are shuffled among all of them.
MOST_FETCHED = 200_000  # The rows of a result that the driver takes from Spark.


class SplitEngine(Engine):
    """A query runs on Spark if it reads a table that is there alone. Its small tables are then sent along."""

    def __init__(self, day: date, settings: Settings, master: str) -> None:
        super().__init__(day, settings)
        self._spark = SparkEngine(day, settings, master)
        self._driver = DuckEngine(day, settings)
        self._spark.parameters = self._driver.parameters = self.parameters
        self._driver_rows = self._spark.limit("driverRows", DRIVER_ROWS)
        self._task_rows = self._spark.limit("taskRows", TASK_ROWS)
        self._on_spark, self._on_driver = set[str](), set[str]()

    def close(self) -> None:
        self._driver.close()
        self._spark.close()

    def scratch_parents(self) -> list[Path]:
        return self._spark.scratch_parents()

    def start_over(self, day: date) -> Self:
        self._on_spark.clear()
        self._on_driver.clear()
        self._driver.start_over(day)
        self._spark.start_over(day)
        return super().start_over(day)

    def table(self, name: str, query: str) -> None:
        engine = self._place(name, self._engine_for(query))
        engine.table(name, query)
        if engine is self._spark and engine.rows(f"SELECT count(*) AS n FROM {name}")[0]["n"] <= MOST_FETCHED:
            self._driver.register(name, engine.fetch(f"SELECT * FROM {name}"))
            self._on_driver.add(name)

    def view(self, name: str, query: str) -> None:
        self._place(name, self._engine_for(query)).view(name, query)

    def register(self, name: str, rows: pa.Table) -> None:
        self._place(name, self._driver).register(name, rows)

    def drop(self, name: str) -> None:
        for engine, names in (self._spark, self._on_spark), (self._driver, self._on_driver):
            if name in names:
                names.remove(name)
                engine.drop(name)
        self._offered.pop(name, None)

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        return self._engine_for(query).fetch(query, **parameters)

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], *, in_processes: bool = False
    ) -> list[Result]:
        return self._spark.map(work, items)

    def load[Item](
        self,
        name: str,
        schema: pa.Schema,
        produce: Callable[[Item], Iterable[bytes]],
        items: Sequence[Item],
        *,
        size: float = 0,
    ) -> None:
        self._place(name, self._spark if items and size > self._driver_rows else self._driver).load(
            name, schema, produce, items
        )

    def hold(self, name: str) -> None:
        if name in self._on_driver:
            self._driver.hold(name)

    def map_groups[Result](self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        return self._engine_for(query).map_groups(work, query, keys)

    def share_out[Item, Result](
        self, work: Callable[[Engine, Item], Result], items: Mapping[Item, int], tables: Collection[str]
    ) -> list[Result]:
        """Days that are cleaned side by side need no shuffle, which is most of what Spark's own SQL would cost."""
        small = [item for item, rows in items.items() if rows <= self._task_rows and self._on_driver.issuperset(tables)]
        results = [work(self, item) for item in items if item not in small]
        if small:
            results += self._spark.map(self._driver.on_worker(work, tables), small)
        return results

    def _place(self, name: str, engine: Engine) -> Engine:
        self.drop(name)
        (self._on_spark if engine is self._spark else self._on_driver).add(name)
        return engine

    def _engine_for(self, query: str) -> Engine:
        self._make_offered(query)
        read = names_in(query)
        if not read & (self._on_spark - self._on_driver):
            return self._driver
        for name in read & (self._on_driver - self._on_spark):
            self._spark.register(name, self._driver.fetch(f"SELECT * FROM {name}"))
            self._on_spark.add(name)
        return self._spark
