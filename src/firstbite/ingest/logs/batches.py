"""Cleans a run of one log's days into the lake's files. It may happen on any worker."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from firstbite.engines import Engine, checksum
from firstbite.ingest.logs.cleaning import EVER, LOGS, Log, RawSplit
from firstbite.ingest.stored_tables import offer_table
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.ledger import CleanDay
from firstbite.store.lake.parts import Part, StoredTable, write_part

REFERENCE_TABLES = "cities", "restaurants", "restaurant_clocks", "meal_hours", "users", "identities", "first_cities"


class Batch(NamedTuple):
    days: tuple[date, ...]
    file_splits: tuple[RawSplit, ...]  # All that have rows on those days or near enough to bear on them.


class CleanBatch(NamedTuple):
    days: list[CleanDay]
    schemas: dict[str, pa.Schema]


@dataclass(frozen=True)
class BatchCleaner:
    store: Files
    log_name: str
    window: timedelta
    stored: Mapping[str, StoredTable]  # The tables that the log looks up.

    def __call__(self, engine: Engine, batch: Batch) -> CleanBatch:
        """The engine must hold the `REFERENCE_TABLES`."""
        log = next(log for log in LOGS if log.name == self.log_name)
        first, last = (batch.days[0], batch.days[-1]) if batch.days else (EVER[0], EVER[0])
        for name, table in self.stored.items():
            offer_table(engine, self.store, name, table, since=first, until=last + log.days_around(self.window)[-1])
        log.clean(engine, batch.file_splits, first, last, self.window)
        days = _store_days(engine, self.store, log, batch.days) if batch.days else []
        return CleanBatch(days, {name: engine.schema(name) for name in log.tables})


def _store_days(engine: Engine, store: Files, log: Log, batch: Sequence[date]) -> list[CleanDay]:
    days, within = {day: CleanDay(day=day) for day in batch}, f"day BETWEEN DATE '{batch[0]}' AND DATE '{batch[-1]}'"
    for name in log.tables:
        keys = ["day", "city"] if name == log.name else ["day"]
        write = partial(_write, store, name, frozenset(batch), is_by_city=name == log.name)
        for part in filter(None, engine.map_groups(write, f"SELECT * FROM {name} WHERE {within}", keys)):
            days[part.day or date.min].parts.append(part)
    if log.looked_up:
        for row in engine.rows(f"SELECT day, {checksum(log.looked_up)} FROM {log.name} GROUP BY day"):
            if row["day"] in days:
                days[row["day"]].checksum = f"{log.name} {row['checksum']}"
    return list(days.values())


def _write(store: Files, name: str, days: Collection[date], rows: pa.Table, *, is_by_city: bool) -> Part | None:
    day, city = rows["day"][0].as_py(), rows["city"][0].as_py() if is_by_city else None
    return write_part(store, f"{FOLDER}/{name}", rows, city, day) if day in days else None
