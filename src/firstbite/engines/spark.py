"""Runs the SQL on PySpark, in this process or on a cluster whose workers have firstbite installed."""

import pickle
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.engines.dialect import to_spark
from firstbite.engines.spark_cluster import executors_required, setting
from firstbite.engines.spark_session import checkpoint_parent, shared_folder, start_session
from firstbite.errors import FirstbiteError

# What results depend on. Everything else is for spark-defaults.conf.
_SQL_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


class SparkEngine(Engine):
    """Its tables are Parquet files in a folder that the workers share. With no such folder, the executors hold them."""

    def __init__(self, day: date, settings: Settings, master: str) -> None:
        super().__init__(day, settings)
        # Starting Spark takes many seconds, so a process does it once. Each engine has its own table names.
        self._spark = start_session(master).newSession()
        for name, value in _SQL_SETTINGS.items():
            self._spark.conf.set(name, value)
        self._context, self._resources = self._spark.sparkContext, ExitStack()
        self._folder = self._resources.enter_context(shared_folder(self._context))

    def close(self) -> None:
        """Spark drops a table's blocks once nothing refers to it."""
        del self._spark
        self._resources.close()

    def limit(self, name: str, default: int) -> int:
        return setting(self._context, f"spark.firstbite.{name}", default)

    def scratch_parents(self) -> list[Path]:
        return [*super().scratch_parents(), *filter(None, [checkpoint_parent(self._context)])]

    def table(self, name: str, query: str) -> None:
        self._keep(name, self._sql(query))

    def view(self, name: str, query: str) -> None:
        self._name(name, self._sql(query))

    def register(self, name: str, rows: pa.Table) -> None:
        if rows.num_rows and (folder := self._mounted_folder()):
            pq.write_table(rows, folder / "part.parquet")
            return self._name(name, self._read(rows.schema, folder))
        return self._name(name, self._spark.createDataFrame(rows, from_arrow_schema(rows.schema)))

    def drop(self, name: str) -> None:
        self._offered.pop(name, None)
        self._spark.catalog.dropTempView(name)

    def fetch(self, query: str, **parameters: object) -> pa.Table:
        with executors_required(self._context):
            return _as_on_duckdb(self._sql(query, **parameters).toArrow())

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], *, in_processes: bool = False
    ) -> list[Result]:
        tasks = self._context.parallelize(items, max(1, min(len(items), 4 * self._context.defaultParallelism)))
        with executors_required(self._context):
            return _results(tasks.map(lambda item: _attempt(work, item)).collect())

    def load[Item](
        self,
        name: str,
        schema: pa.Schema,
        produce: Callable[[Item], Iterable[bytes]],
        items: Sequence[Item],
        *,
        size: float = 0,
    ) -> None:
        if not items:
            return self.register(name, schema.empty_table())
        if folder := self._mounted_folder():
            self.map(partial(_spool, produce, folder), list(enumerate(items)))
            return self._name(name, self._read(schema, folder))
        shared = self._context.broadcast(list(items))
        zoned = pa.schema(
            field.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(field.type) else field
            for field in schema
        )

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number in (number for batch in batches for number in batch["id"].to_pylist()):
                for data in produce(shared.value[number]):
                    for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(columns=schema.names):
                        yield batch.cast(zoned)

        tasks = min(len(items), 4 * self._context.defaultParallelism)
        return self._keep(
            name, self._spark.range(len(items), numPartitions=tasks).mapInArrow(read, from_arrow_schema(zoned))
        )

    def map_groups[Result](self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        def apply(rows: pa.Table) -> pa.Table:
            return pa.table({"result": [pickle.dumps(_attempt(work, _as_on_duckdb(rows)))]})

        with executors_required(self._context):
            attempts = self._sql(query).groupBy(*keys).applyInArrow(apply, "result binary").collect()
        return _results([pickle.loads(row.result) for row in attempts])

    def _sql(self, query: str, **parameters: object) -> DataFrame:
        self._make_offered(query)
        return self._spark.sql(to_spark(query, self.parameters | parameters))

    def _name(self, name: str, rows: DataFrame) -> None:
        self._offered.pop(name, None)
        rows.createOrReplaceTempView(name)

    def _keep(self, name: str, rows: DataFrame) -> None:
        """Cuts the plan here. Otherwise each query would carry, and might run again, all those before it."""
        try:
            with executors_required(self._context):
                if self._folder:  # Files take no heap, outlive a lost executor, and tell the planner their size.
                    rows.write.parquet(url := f"{self._folder}/{uuid.uuid4().hex}")
                    self._name(name, self._spark.read.schema(rows.schema).parquet(url))
                else:
                    self._name(name, rows.localCheckpoint())
        except PySparkException as error:
            raise _ours(error) or error from None

    def _mounted_folder(self) -> Path | None:
        """Returns a new folder that Python can write to as well, here and on the workers."""
        if not (self._folder and self._folder.startswith("file:")):
            return None
        (folder := Path(self._folder.removeprefix("file:"), uuid.uuid4().hex)).mkdir()
        return folder

    def _read(self, schema: pa.Schema, folder: Path) -> DataFrame:
        return self._spark.read.schema(from_arrow_schema(schema)).parquet(f"file:{folder}")


def _spool[Item](produce: Callable[[Item], Iterable[bytes]], folder: Path, numbered: tuple[int, Item]) -> None:
    """A task that Spark tries again writes the same files."""
    number, item = numbered
    for chunk, data in enumerate(produce(item)):
        (folder / f"part-{number}-{chunk}.parquet").write_bytes(data)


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
