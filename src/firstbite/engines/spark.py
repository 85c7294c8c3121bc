"""Runs the SQL on PySpark, in this process or on a cluster whose workers have firstbite installed."""

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.engines.dialect import to_spark
from firstbite.errors import FirstbiteError, UnreachableError

# What results depend on. Everything else is for spark-defaults.conf.
_SQL_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
}
_ON_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(os.cpu_count()),
}


def _start(master: str) -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # Only Arrow crosses over.
    settings: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if master.startswith("local"):
        settings |= _ON_ONE_MACHINE
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        return SparkSession.builder.appName("firstbite").master(master).config(map=settings).getOrCreate()
    except Exception as error:  # Py4J passes on whatever the JVM threw.
        raise UnreachableError(
            f"Spark did not start on {master}. It needs Java 17 or later, and a master that answers. {str(error)[:300]}"
        ) from error


class SparkEngine(Engine):
    rows_at_once = 10**10

    def __init__(self, day: date, settings: Settings, master: str) -> None:
        super().__init__(day, settings)
        # Starting Spark takes many seconds, so a process does it once. Each engine has its own table names.
        self._spark = _start(master).newSession()
        for name, value in _SQL_SETTINGS.items():
            self._spark.conf.set(name, value)

    def close(self) -> None:
        """Spark drops a table's blocks once nothing refers to it."""
        del self._spark

    def table(self, name: str, query: str) -> None:
        self._keep(name, self._sql(query))

    def view(self, name: str, query: str) -> None:
        self._sql(query).createOrReplaceTempView(name)

    def register(self, name: str, rows: pa.Table) -> None:
        self._spark.createDataFrame(rows, from_arrow_schema(rows.schema)).createOrReplaceTempView(name)

    def drop(self, name: str) -> None:
        self._spark.catalog.dropTempView(name)

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        return _as_on_duckdb(self._sql(query, **parameters).toArrow())

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], *, in_processes: bool = False
    ) -> list[Result]:
        tasks = self._spark.sparkContext.parallelize(items, max(1, len(items)))
        return _results(tasks.map(lambda item: _attempt(work, item)).collect())

    def load[Item](
        self, name: str, schema: pa.Schema, produce: Callable[[Item], Iterable[bytes]], items: Sequence[Item]
    ) -> None:
        if not items:
            return self.register(name, schema.empty_table())
        shared = self._spark.sparkContext.broadcast(list(items))
        zoned = pa.schema(
            field.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(field.type) else field
            for field in schema
        )

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number in (number for batch in batches for number in batch["id"].to_pylist()):
                for data in produce(shared.value[number]):
                    for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(columns=schema.names):
                        yield batch.cast(zoned)

        tasks = min(len(items), 4 * self._spark.sparkContext.defaultParallelism)
        return self._keep(
            name, self._spark.range(len(items), numPartitions=tasks).mapInArrow(read, from_arrow_schema(zoned))
        )

    def map_groups[Result](self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        def apply(rows: pa.Table) -> pa.Table:
            return pa.table({"result": [pickle.dumps(_attempt(work, _as_on_duckdb(rows)))]})

        found = self._sql(query).groupBy(*keys).applyInArrow(apply, "result binary").collect()
        return _results([pickle.loads(row.result) for row in found])

    def _sql(self, query: str, **parameters: object) -> DataFrame:
        return self._spark.sql(to_spark(query, self.parameters | parameters))

    def _keep(self, name: str, rows: DataFrame) -> None:
        """Cuts the plan here. Otherwise each query would carry, and might run again, all those before it."""
        is_durable = self._spark.sparkContext.getCheckpointDir()  # Such tables outlive a lost executor.
        try:
            (rows.checkpoint() if is_durable else rows.localCheckpoint()).createOrReplaceTempView(name)
        except PySparkException as error:
            raise _ours(error) or error from None


def _attempt[Item, Result](work: Callable[[Item], Result], item: Item) -> Result | FirstbiteError:
    """An expected failure travels as a value. Spark would try the task again, and then bury the message."""
    try:
        return work(item)
    except FirstbiteError as error:
        return error


def _results[Result](attempts: list[Result | FirstbiteError]) -> list[Result]:
    results = []
    for attempt in attempts:
        if isinstance(attempt, FirstbiteError):
            raise attempt
        results.append(attempt)
    return results


def _ours(error: PySparkException) -> FirstbiteError | None:
    """The expected failure in a worker's traceback, if that is what it was."""
    name, _, message = str(error).rpartition("\nfirstbite.errors.")[2].partition(": ")
    kind = getattr(sys.modules[FirstbiteError.__module__], name, None)
    return kind(message.strip()) if kind else None


def _as_on_duckdb(rows: pa.Table) -> pa.Table:
    """Times have no zone, and any column may hold nulls."""
    types = [pa.timestamp("us") if pa.types.is_timestamp(kind) else kind for kind in rows.schema.types]
    return rows.cast(pa.schema(zip(rows.column_names, types, strict=True)))
