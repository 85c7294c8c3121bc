"""Follows each city's vegetarians from its live release to tonight's profiles."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.engines import Engine
from firstbite.errors import passing_over_damage
from firstbite.gates.drift import change_score
from firstbite.gates.queries import fetch_query
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.formats import FileRef
from firstbite.store.parquet import from_parquet, to_parquet
from firstbite.store.releases import read_manifest
from firstbite.store.user_buckets import read_buckets

_LIVE = pa.schema(dict.fromkeys(["profiles", "user_id", "city"], pa.string()))
_FILES_A_TASK = 64


@dataclass(frozen=True)
class Loss:
    vegetarians: int  # In the live release.
    lost: int

    @property
    def score(self) -> float:
        return change_score(self.lost, self.vegetarians)


def count_losses(engine: Engine, files: Files, cities: Iterable[str], meant: Container[str]) -> dict[str, Loss]:
    """Returns each city's loss, or nothing if nobody is lost.

    It also builds `doubted_vegetarians`, from the cities that lost too many and are not `meant` to.
    """
    versions: dict[tuple[FileRef, ...], str] = {}  # Cities that published together share their profiles.
    by_city = []
    for city in cities:
        with passing_over_damage():  # A damaged release must not stand in the way of its own repair.
            if entry := CityLog(files, city).newest():
                profiles = tuple(filter(None, read_buckets(files, read_manifest(files, entry.live)).tables["profiles"]))
                by_city.append((city, versions.setdefault(profiles, str(len(versions)))))
    tasks = [
        (version, profiles[start : start + _FILES_A_TASK])
        for profiles, version in versions.items()
        for start in range(0, len(profiles), _FILES_A_TASK)
    ]
    engine.load("live_vegetarians", _LIVE, partial(_vegetarians, files), tasks)
    if not fetch_query(engine, "missing_vegetarians")["missing"][0].as_py():
        engine.put("doubted_vegetarians", {"city": str, "user_id": str}, [])
        return {}
    engine.put("live_profiles", {"city": str, "profiles": str}, by_city)
    engine.build("gates/city_vegetarians")
    losses = {row.pop("city"): Loss(**row) for row in fetch_query(engine, "vegetarian_losses").to_pylist()}
    doubted = [(city,) for city, loss in losses.items() if loss.score >= 1 and city not in meant]
    engine.put("doubted_cities", {"city": str}, doubted)
    engine.build("gates/doubted_vegetarians")
    return losses


def _vegetarians(files: Files, task: tuple[str, tuple[FileRef, ...]]) -> Iterator[bytes]:
    version, buckets = task
    parts = [_LIVE.empty_table()]
    for bucket in buckets:
        with passing_over_damage():
            rows = from_parquet(bucket.read(files)).filter(pc.field("diet") == "veg")
            parts.append(pa.table([pa.repeat(version, len(rows)), rows["user_id"], rows["city"]], schema=_LIVE))
    yield to_parquet(pa.concat_tables(parts), quickly=True)
