"""Lands a query's rows as typed Parquet parts, and remembers how far it has read, so that a night fetches only news."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from datetime import time as clock

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from firstbite import progress
from firstbite.errors import MissingError, RejectedError, UsageError
from firstbite.ingest.arrow_files import batch_cells
from firstbite.ingest.cells import Cells
from firstbite.ingest.chunks import to_chunk
from firstbite.ingest.fields import mapped
from firstbite.ingest.header import Header
from firstbite.ingest.queries import Database
from firstbite.ingest.values import Normaliser
from firstbite.store.files import Files
from firstbite.words import plain

FOLDER = "private/landed"
_SPARED_SECONDS = 24 * 3600  # Another run may still be reading a part that this one has replaced.
_EPOCH = datetime(1970, 1, 1)
_TICKS_A_SECOND = {10: 1, 13: 10**3, 16: 10**6, 19: 10**9}  # By the digits of a time that counts from the epoch.


class _Watermark(BaseModel):
    newest: datetime
    bound: str  # In SQL: `newest`, less the overlap, as the column writes a time.


class _State(BaseModel):
    """Written after the parts, so that a killed or racing run leaves a whole one."""

    version: str
    parts: list[str] = []
    watermarks: dict[str, _Watermark | None] = {}  # Empty where the table is fetched whole.


@dataclass(frozen=True)
class Landing:
    files: Files
    header: Header
    version: str  # Of the settings. Under others, everything is fetched again.
    day: date

    def fetch(self, normaliser: Callable[[str, Cells], Normaliser]) -> list[str]:
        """Returns the paths of all the table's parts, old and new. A fetch that leaves doubts is not remembered."""
        table, folder = self.header.table, f"{FOLDER}/{self.header.table.name}"
        database = Database(table.name, self.header.mapping)
        state = _State(version=_digest(f"{self.version} {database.address}".encode()))
        stored = self.files.walk(folder)
        with suppress(MissingError, ValidationError):
            last = _State.model_validate_json(self.files.read(f"{folder}/state.json"))
            if last.version == state.version and last.watermarks and stored.keys() >= set(last.parts):
                state = last
        batches = database.batches({name: mark.bound if mark else None for name, mark in state.watermarks.items()})
        names = next(batches).schema.names
        try:
            self.header.places(names)
        except RejectedError as error:  # The query is at fault, and not the data.
            raise UsageError(str(error)) from None
        state.watermarks = state.watermarks or dict.fromkeys(self._cursors(names))
        rows, is_sound = 0, True
        for batch in batches:
            self._advance(state, batch)
            name = _digest(state.version.encode(), batch.serialize())
            cells = mapped(batch_cells(batch, self.header), self.header)
            typist = normaliser(f"the {table.name} query, batch {name[:12]}", cells)
            if len(typed := typist.rows(cells)) and (path := f"{folder}/{name}.parquet") not in state.parts:
                if path not in stored:
                    self.files.write(path, to_chunk(typed))
                state.parts.append(path)
            rows, is_sound = rows + len(batch), is_sound and not typist.doubts
        progress.say(f"{table.name}: fetched {rows:,} rows from the database")
        if is_sound:
            self.files.write(f"{folder}/state.json", state.model_dump_json().encode())
            for path in stored.keys() - {*state.parts, f"{folder}/state.json"}:
                if stored[path].written_at < time.time() - _SPARED_SECONDS:
                    self.files.delete(path)
        return state.parts

    def _cursors(self, names: list[str]) -> list[str]:
        """The columns that tell a new or updated row. A reference table may lose rows, so it has none by default."""
        header, columns = self.header, {plain(name): name for name in names}
        if cursor := header.mapping.cursor:
            if plain(cursor) not in columns:
                raise UsageError(f"[tables.{header.table.name}] cursor is {cursor}, and the query has no such column.")
            return [columns[plain(cursor)]]
        event_times = header.fields.get(header.table.event_time or "", [])
        if not any(plain(field) in columns for field in event_times):
            return []
        fields = [*event_times, *header.fields.get("updated_at", ["updated_at"])]
        return [columns[plain(field)] for field in fields if plain(field) in columns]

    def _advance(self, state: _State, batch: pa.RecordBatch) -> None:
        """A time after the run's day moves no watermark: one scheduled order would hide all that come before it."""
        end = datetime.combine(self.day, clock.max)
        for name, mark in list(state.watermarks.items()):
            if not len(values := batch[name].drop_null()):
                continue
            try:
                moments, literal = _as_times(values)
            except pa.ArrowException, KeyError:
                progress.say(f"Warning: {name} is not stored as a time, so {self.header.where} is fetched whole.")
                state.watermarks = {}
                return
            newest = pc.max(moments.filter(pc.less_equal(moments, end))).as_py()
            if newest and (mark is None or newest > mark.newest):
                bound = literal(newest - timedelta(minutes=self.header.mapping.overlap_minutes))
                state.watermarks[name] = _Watermark(newest=newest, bound=bound)


def _as_times(values: pa.Array) -> tuple[pa.Array, Callable[[datetime], str]]:
    """Returns the column as timestamps, and a function that writes a time for comparing with it."""
    if pa.types.is_integer(values.type):
        ticks = _TICKS_A_SECOND[len(str(pc.max(values).as_py()))]
        seconds = pc.divide(values.cast(pa.int64()), ticks).cast(pa.timestamp("s"))
        return seconds.cast(pa.timestamp("us")), lambda at: str(int((at - _EPOCH).total_seconds()) * ticks)
    if pa.types.is_timestamp(values.type):
        offset = "+00:00" if values.type.tz else ""
        return values.cast(pa.timestamp("us"), safe=False), lambda at: f"'{at:%F %T}{offset}'"
    # Dates, and ISO text, which sorts as its times do.
    texts = pc.utf8_slice_codeunits(values.cast(pa.string()), 0, 19)
    form = "%F" + {"T": "T%H:%M", " ": " %H:%M"}.get(texts[0].as_py()[10:11], "")
    return texts.cast(pa.timestamp("us")), lambda at: f"'{at:{form}}'"


def _digest(*parts: bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.hexdigest()[:32]
