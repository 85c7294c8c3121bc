"""A job's receipt: its output and the versions of what it read, kept so that the next job may run elsewhere."""

import uuid
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pydantic import BaseModel

from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.ingest.stored_tables import offer_table
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.graph import JOBS
from firstbite.pipeline.job import Job
from firstbite.pipeline.outputs import CleanTables
from firstbite.pipeline.run import Run
from firstbite.store.files import Files
from firstbite.store.lake.parts import Part, StoredTable, write_part
from firstbite.store.runs import RunRecord

FOLDER = "private/work"
_ROWS_A_PART = 1_000_000


class Receipt(BaseModel):
    record: RunRecord
    forgotten: frozenset[str]
    outputs: dict[str, str] = {}  # The file of each job's output, for this job and all before it. None ever changes.
    tables: dict[str, StoredTable] = {}

    @classmethod
    def read(cls, store: Files, path: str) -> Receipt | None:
        with suppress(StoreError, ValueError):
            return cls.model_validate_json(store.read(path))
        return None

    def write(self, store: Files, path: str) -> None:
        store.write(path, self.model_dump_json().encode())

    def resume(self, context: RunContext, *, every_city: bool) -> Run:
        """Returns a run that has these outputs, and an engine that loads each table when a query first names it."""

        def start_engine() -> Engine:
            engine = context.engine
            for name, table in self.tables.items():
                offer_table(engine, context.store, name, table, cities=None if every_city else self.record.cities)
            return engine

        given = (JOBS[name].writes.model_validate_json(context.store.read(path)) for name, path in self.outputs.items())
        # A plain set of marks lacks their key, but still shows whether anyone has been forgotten since.
        forgotten = context.forgotten if context.forgotten == self.forgotten else self.forgotten
        return Run(replace(context, record=self.record, forgotten=forgotten, start_engine=start_engine), given)

    def after(self, job: Job, run: Run, folder: str) -> Receipt:
        """Stores the output of a job that has run, and returns its receipt."""
        context, output, path = run.context, run.outputs[job.writes], f"{folder}/{job.name}-{uuid.uuid4().hex}.json"
        context.store.write(path, output.model_dump_json().encode())
        tables = {name: _save_table(context.engine, context.store, folder, name) for name in output.TABLES}
        tables |= output.logs.tables if isinstance(output, CleanTables) else {}  # The lake has these already.
        return self.model_copy(update={"outputs": self.outputs | {job.name: path}, "tables": self.tables | tables})


def _save_table(engine: Engine, store: Files, folder: str, name: str) -> StoredTable:
    schema = engine.schema(name)
    shares = 1 + engine.rows(f"SELECT count(*) AS n FROM {name}")[0]["n"] // _ROWS_A_PART  # Each is held in memory.
    key = ", ".join(f'"{column}"' for column in schema.names[:2])
    query = f"SELECT *, (hash({key}) % {shares})::INT AS part_share FROM {name}"
    return StoredTable.of(schema, engine.map_groups(partial(_write, store, f"{folder}/{name}"), query, ["part_share"]))


def _write(store: Files, folder: str, rows: pa.Table) -> Part:
    return write_part(store, folder, rows.drop_columns("part_share"), None, None)
