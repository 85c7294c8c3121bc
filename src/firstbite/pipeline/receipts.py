"""A job's receipt: its output and the versions of what it read, kept so that the next job may run elsewhere."""

import base64
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pydantic import BaseModel

from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.graph import JOBS
from firstbite.pipeline.job import Job
from firstbite.pipeline.run import Run
from firstbite.store.files import Files
from firstbite.store.parquet import to_parquet
from firstbite.store.runs import RunRecord

FOLDER = "private/work"
_ROWS_A_PART = 1_000_000


class SavedTable(BaseModel):
    arrow_schema: str
    parts: dict[str, str | None]  # Each file, with its city where the table is split by city.


class Receipt(BaseModel):
    record: RunRecord
    forgotten: frozenset[str]
    outputs: dict[str, str] = {}  # The file of each job's output, for this job and all before it. None ever changes.
    tables: dict[str, SavedTable] = {}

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
                schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(table.arrow_schema)))
                paths = [
                    path for path, city in table.parts.items() if every_city or city in (None, *self.record.cities)
                ]
                engine.offer(name, partial(engine.load, name, schema, partial(_read_part, context.store), paths))
            return engine

        given = (JOBS[name].writes.model_validate_json(context.store.read(path)) for name, path in self.outputs.items())
        # A plain set of marks lacks their key, but still shows whether anyone has been forgotten since.
        forgotten = context.forgotten if context.forgotten == self.forgotten else self.forgotten
        return Run(replace(context, record=self.record, forgotten=forgotten, start_engine=start_engine), given)

    def after(self, job: Job, run: Run, folder: str) -> Receipt:
        """Stores the output of a job that has run, and returns its receipt."""
        context, path = run.context, f"{folder}/{job.name}-{uuid.uuid4().hex}.json"
        context.store.write(path, run.outputs[job.writes].model_dump_json().encode())
        tables = _save_tables(context.engine, context.store, folder, names) if (names := job.writes.TABLES) else {}
        return self.model_copy(update={"outputs": self.outputs | {job.name: path}, "tables": self.tables | tables})


def _save_tables(engine: Engine, store: Files, folder: str, names: Sequence[str]) -> dict[str, SavedTable]:
    saved = {}
    for name in names:
        schema = engine.schema(name)
        # A part is held in memory whole. Events go by city, so that a step reads only its own, and by week.
        city, share = "city", "weekofyear(day)"
        if not {"city", "day"} <= set(schema.names):
            shares = 1 + engine.rows(f"SELECT count(*) AS n FROM {name}")[0]["n"] // _ROWS_A_PART
            key = ", ".join(f'"{column}"' for column in schema.names[:2])
            city, share = "NULL::TEXT", f"(hash({key}) % {shares})::INT"
        query = f"SELECT *, {city} AS part_city, {share} AS part_share FROM {name}"
        parts = engine.map_groups(partial(_write_part, store, f"{folder}/{name}"), query, ["part_share", "part_city"])
        saved[name] = SavedTable(arrow_schema=base64.b64encode(schema.serialize()).decode(), parts=dict(parts))
    return saved


def _write_part(store: Files, folder: str, rows: pa.Table) -> tuple[str, str | None]:
    path = f"{folder}/{uuid.uuid4().hex}.parquet"  # A retry or a racing step cannot overwrite a part that is in use.
    store.write(path, to_parquet(rows.drop_columns(["part_city", "part_share"])))
    return path, rows["part_city"][0].as_py()


def _read_part(store: Files, path: str) -> Iterator[bytes]:
    yield store.read(path)
