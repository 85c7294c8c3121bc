"""The days that have been summed up, as the store's cache keeps them: Parquet parts, and last a list of them."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pydantic import BaseModel

from firstbite.engines import Engine
from firstbite.errors import CacheLostError, StoreError, passing_over_damage
from firstbite.ingest.cache import FOLDER, digest, mark_used
from firstbite.store.files import Files
from firstbite.store.parquet import to_parquet, with_checksum

# What a night reads of the log. Only training goes back to single impressions.
SUMMARIES = ("attributions", "fates_of_impressions", "taps", "viewer_hours", "views", "visits")


class Part(NamedTuple):
    key: str
    name: str  # The digest of its bytes.
    size: int

    def read(self, store: Files) -> bytes:
        with passing_over_damage():
            if digest(data := store.read(f"{FOLDER}/{self.key}/{self.name}")) == self.name:
                return data
        store.delete(f"{FOLDER}/{self.key}")
        raise CacheLostError(
            f"{store.where(FOLDER)} lost a file while this run was using it. Run it again from the start."
        )


class KeptDay(BaseModel):
    day: dt.date
    key: str
    summaries: dict[str, Part] = {}
    impressions: dict[str, Part] = {}  # By city, and without the columns city and day: just as the archive has them.


def find(store: Files, key: str) -> KeptDay | None:
    """The day, if it is whole. Reading all its impressions to prove that would cost what keeping them saves."""
    with suppress(StoreError, CacheLostError, ValueError):
        kept = KeptDay.model_validate_json(store.read(f"{FOLDER}/{key}/day.json"))
        sizes = {path.rpartition("/")[2]: stamp.size for path, stamp in store.walk(f"{FOLDER}/{key}").items()}
        for part in kept.summaries.values():
            part.read(store)
        if kept.key == key and all(sizes.get(part.name) == part.size for part in kept.impressions.values()):
            return kept
    return None


def are_still_kept(store: Files, days: Sequence[KeptDay]) -> bool:
    """If so, they are for two days more."""
    mark_used(store, keys := {kept.key for kept in days})
    return keys <= set(store.names(FOLDER))


def keep(engine: Engine, store: Files, keys: Mapping[dt.date, str]) -> list[KeptDay]:
    """Stores these days of the tables in the engine."""
    days = {day: KeptDay(day=day, key=key) for day, key in keys.items()}
    within = f"day BETWEEN DATE '{min(keys)}' AND DATE '{max(keys)}'"
    for name in SUMMARIES:
        query = f"SELECT * FROM {name} WHERE {within}"
        for day, part in engine.map_groups(partial(_keep_summary, store, keys), query, ["day"]):
            days[day].summaries[name] = part
    query = "SELECT * FROM impressions"
    for day, city, part in engine.map_groups(partial(_keep_impressions, store, keys), query, ["day", "city"]):
        days[day].impressions[city] = part
    for kept in days.values():
        store.write(f"{FOLDER}/{kept.key}/day.json", kept.model_dump_json().encode())
    return list(days.values())


def load_summaries(engine: Engine, store: Files, days: Sequence[KeptDay]) -> None:
    """In place of the engine's tables of those names."""
    parts = defaultdict(list)
    for name, part in (pair for kept in days for pair in kept.summaries.items()):
        parts[name].append(part)
    for name in SUMMARIES:
        engine.load(name, engine.schema(name), partial(_read, store), parts[name])


def load_impressions(engine: Engine, store: Files, days: Sequence[KeptDay], since: dt.date) -> None:
    parts = [part for kept in days if kept.day >= since for part in kept.impressions.values()]
    engine.load("kept_impressions", engine.schema("kept_impressions"), partial(_read, store), parts)
    engine.view(
        "impressions",
        """
        SELECT i.*, r.city, i.local_at::DATE AS day FROM kept_impressions AS i
        INNER JOIN restaurant_clocks AS r ON i.restaurant_id = r.restaurant_id
        """,
    )


def _keep_summary(store: Files, keys: Mapping[dt.date, str], rows: pa.Table) -> tuple[dt.date, Part]:
    day = rows["day"][0].as_py()
    return day, _write(store, keys[day], to_parquet(rows))


def _keep_impressions(store: Files, keys: Mapping[dt.date, str], rows: pa.Table) -> tuple[dt.date, str, Part]:
    day, city = rows["day"][0].as_py(), rows["city"][0].as_py()
    part = with_checksum(rows.drop_columns(["city", "day"]), keys[day])
    return day, city, _write(store, keys[day], to_parquet(part, quickly=True))


def _write(store: Files, key: str, data: bytes) -> Part:
    name = digest(data)
    store.write(f"{FOLDER}/{key}/{name}", data)
    return Part(key, name, len(data))


def _read(store: Files, part: Part) -> Iterator[bytes]:
    yield part.read(store)
