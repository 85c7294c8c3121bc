"""What one step hands to the next, kept in the store so that they may run on different machines."""

import base64
import datetime as dt
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
from pydantic import BaseModel

from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.ingest.daily.kept import KeptDay
from firstbite.night import Night
from firstbite.store.files import Files
from firstbite.store.formats import ModelRef, Newcomers, ReleaseRef, StarterLists
from firstbite.store.model_log import Attempt
from firstbite.store.parquet import to_parquet
from firstbite.store.runs import RunRecord

FOLDER = "private/work"
_ROWS_A_PART = 1_000_000
_Drafts = dict[str, tuple[Newcomers, StarterLists]]


class SavedTable(BaseModel):
    arrow_schema: str
    parts: dict[str, str | None]  # Each file, with its city where the table is split by city.


class Handover(BaseModel):
    record: RunRecord
    forgotten: frozenset[str]
    kept_days: list[KeptDay] | None
    failed_checks: set[tuple[str, dt.date, str]]
    challenger: Attempt | None
    trained: ModelRef | None
    drafts: _Drafts
    staged: dict[str, ReleaseRef]
    tables: dict[str, SavedTable]

    @classmethod
    def of(cls, night: Night, tables: Mapping[str, SavedTable], unopened: _Drafts | None = None) -> Handover:
        drafts = {city: (draft.newcomers, draft.starter_lists) for city, draft in night.drafts.items()}
        same = {name: getattr(night, name) for name in cls.model_fields.keys() - {"drafts", "tables"}}
        return cls(**same, drafts=drafts or unopened or {}, tables=dict(tables))

    def save(self, files: Files, path: str) -> None:
        files.write(path, self.model_dump_json().encode())


def read_handover(files: Files, path: str) -> Handover | None:
    with suppress(StoreError, ValueError):
        return Handover.model_validate_json(files.read(path))
    return None


def restore(night: Night, handover: Handover, *, every_city: bool, with_drafts: bool) -> None:
    night.failed_checks, night.challenger = handover.failed_checks, handover.challenger
    night.trained, night.staged, night.kept_days = handover.trained, handover.staged, handover.kept_days
    start = night.start_engine

    def start_with_tables() -> Engine:
        engine = start()
        for name, table in handover.tables.items():
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(table.arrow_schema)))
            paths = [path for path, city in table.parts.items() if every_city or city in (None, *night.record.cities)]
            engine.load(name, schema, partial(_read_part, night.files), paths)
        return engine

    night.start_engine = start_with_tables
    if with_drafts:
        night.open_drafts()
        for city, draft in night.drafts.items():
            draft.newcomers, draft.starter_lists = handover.drafts[city]


def save_tables(engine: Engine, files: Files, folder: str, names: Sequence[str]) -> dict[str, SavedTable]:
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
        parts = engine.map_groups(partial(_write_part, files, f"{folder}/{name}"), query, ["part_share", "part_city"])
        saved[name] = SavedTable(arrow_schema=base64.b64encode(schema.serialize()).decode(), parts=dict(parts))
    return saved


def _write_part(files: Files, folder: str, rows: pa.Table) -> tuple[str, str | None]:
    path = f"{folder}/{uuid.uuid4().hex}.parquet"  # A retry or a racing step cannot overwrite a part that is in use.
    files.write(path, to_parquet(rows.drop_columns(["part_city", "part_share"])))
    return path, rows["part_city"][0].as_py()


def _read_part(files: Files, path: str) -> Iterator[bytes]:
    yield files.read(path)
