"""Takes from the lake what tonight's export no longer has.

The export is the record of the days that it covers, so a row that is taken out of it leaves the lake too.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstbite import progress
from firstbite.config import Input
from firstbite.engines import Engine
from firstbite.errors import LostPartError, StoreError
from firstbite.ingest.row_statuses import STORED
from firstbite.ingest.tables import Table
from firstbite.ingest.values import raw_schema, respelt
from firstbite.store.files import Files, city_key
from firstbite.store.lake import FOLDER
from firstbite.store.lake.migrate import stored_parts
from firstbite.store.lake.parts import Part
from firstbite.store.parquet import from_parquet, to_parquet

_ADDED_TO_REUSED_ID = r"@\d{9,10}@.*$"  # By sql/clean/order_copies.sql.


@dataclass(frozen=True)
class StoredSplit:
    """A part of a clean table, as rows of the input."""

    part: Part
    settings: Input
    table: Table = field(compare=False)
    store: Files = field(compare=False)

    @property
    def key(self) -> str:
        return f"{self.part.origin} {self.settings.user_ids} {self.settings.restaurant_ids}"  # `forget` leaves it.

    @property
    def file(self) -> str:
        return f"{STORED}{self.part.city}/{self.part.day}"

    def chunks(self) -> Iterator[bytes]:
        try:
            rows = from_parquet(self.part.read(self.store))
        except LostPartError as error:
            if not self.store.exists(self.part.path):
                raise
            raise StoreError(
                f"{self.store.where(self.part.path)} is damaged, and the export may no longer have its rows. Restore "
                "it from a backup, or delete it to go on without them."
            ) from error
        schema, size = raw_schema(self.table), len(rows)
        columns = {name: respelt(rows[name], self.settings.spelling(name)) for name in rows.column_names}
        columns |= {"file": pa.repeat(self.file, size), "line": pa.array(np.arange(1, size + 1))}
        columns |= {name: pa.repeat(True, size) for name in schema.names if name.endswith("_is_utc")}
        if "order_id" in columns:
            columns["order_id"] = pc.replace_substring_regex(columns["order_id"], _ADDED_TO_REUSED_ID, "")
        raw = pa.table({name: columns.get(name, pa.nulls(size)) for name in schema.names}).cast(schema)
        yield to_parquet(raw, quickly=True)


class Extent(NamedTuple):
    """Of one city's day in a log."""

    rows: int
    first_at: datetime


def stored_file_splits(store: Files, table: Table, settings: Input) -> list[StoredSplit]:
    present, file_splits = store.walk(f"{FOLDER}/{table.name}"), []
    for part in stored_parts(store, table.name):
        if part.path in present or store.exists(part.path):
            file_splits.append(StoredSplit(part, settings, table, store))
        else:
            progress.say(f"{store.where(part.path)} is gone, so only the export can give its rows.")
    return file_splits


def lacking_days(engine: Engine, store: Files, table: Table, settings: Input, day: date) -> list[StoredSplit]:
    """Returns the stored days that the export in `log_index` lacks, or has only a part of."""
    stored: dict[str, dict[date, list[StoredSplit]]] = defaultdict(lambda: defaultdict(list))
    for file_split in stored_file_splits(store, table, settings):
        if file_split.part.day and file_split.part.day <= day:
            stored[city_key(file_split.part.city or "")][file_split.part.day].append(file_split)
    if not stored:
        return []
    engine.build("plan/exported_days")
    exported: dict[str, dict[date, Extent]] = defaultdict(dict)
    for row in engine.rows("SELECT * FROM exported_days"):
        exported[city_key(row["city"])][row["day"]] = Extent(row["n"], row["first_at"])
    first = min((exported_day for days in exported.values() for exported_day in days), default=date.min)
    return [
        file_split
        for city in sorted(city_key(row["city"]) for row in engine.rows("SELECT city FROM cities"))
        # A city may have been quiet since the export's first day. If not, the gates must see that it has no rows.
        if exported[city] or all(stored_day < first for stored_day in stored[city]) or table.name == "actions"
        for lacking in _lacking(stored[city], exported[city], day)
        for file_split in stored[city][lacking]
    ]


def _lacking(stored: Mapping[date, list[StoredSplit]], exported: Mapping[date, Extent], last: date) -> Iterator[date]:
    def covers(day: date | None) -> bool:
        return day is None or (
            day in exported and all(_covers(exported[day], file_split) for file_split in stored[day])
        )

    # A window may start in the middle of a day, and hold a few older rows that were updated lately. So it starts
    # only where it covers two days in a row.
    days = [*sorted(stored), None]
    start = next((day for day, following in pairwise(days) if day and covers(day) and covers(following)), date.max)
    beside_gaps = {day for pair in pairwise(sorted(stored)) if not exported.keys() >= set(pair) for day in pair}
    for day in sorted(stored):
        if day in exported:
            if day < start or (day in beside_gaps and not covers(day)):
                yield day
        elif day < last or day < min(exported, default=day):  # The gates must see that the run's own day is missing.
            yield day


def _covers(exported: Extent, file_split: StoredSplit) -> bool:
    """A part that is damaged cannot be read back, so the export replaces it."""
    try:
        rows = from_parquet(file_split.part.read(file_split.store))
    except LostPartError:
        return True
    times = rows[file_split.table.event_time].filter(rows["restaurant_id"].is_valid())
    return not len(times) or (2 * exported.rows > len(times) and exported.first_at <= pc.min(times).as_py())
