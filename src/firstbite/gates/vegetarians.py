"""Follows each city's vegetarians from its live release to tonight's profiles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.engines import Engine
from firstbite.errors import passing_over_damage
from firstbite.gates.drift import change_score
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.parquet import from_parquet
from firstbite.store.releases import read_manifest

_LIVE = pa.schema(dict.fromkeys(["profiles", "user_id", "city"], pa.string()))


@dataclass(frozen=True)
class Loss:
    vegetarians: int  # In the live release.
    lost: int

    @property
    def score(self) -> float:
        return change_score(self.lost, self.vegetarians)


def count_losses(engine: Engine, files: Files, cities: Iterable[str], profiles: pa.Table) -> dict[str, Loss]:
    """By city. It is empty where nobody is lost."""
    by_file, city_files = {}, []
    for city in cities:
        with passing_over_damage():  # A damaged release must not stand in the way of its own repair.
            if entry := CityLog(files, city).newest():
                file = read_manifest(files, entry.live).files["profiles.parquet"]
                if file.sha256 not in by_file:
                    rows = _vegetarians(from_parquet(file.read(files)))
                    columns = [pa.repeat(file.sha256, len(rows)), rows["user_id"], rows["city"]]
                    by_file[file.sha256] = pa.table(columns, _LIVE.names).cast(_LIVE)
                city_files.append((city, file.sha256))
    live = pa.concat_tables([_LIVE.empty_table(), *by_file.values()])
    if not len(_without(live, _vegetarians(profiles))):
        return {}
    engine.put("live_profiles", {"city": str, "profiles": str}, city_files)
    engine.register("live_vegetarians", live)
    engine.build("gates/city_vegetarians")
    counts = (
        "SELECT city, count(*) AS vegetarians, sum(is_lost::INT)::BIGINT AS lost FROM city_vegetarians GROUP BY city"
    )
    return {row["city"]: Loss(row["vegetarians"], row["lost"]) for row in engine.rows(counts)}


def with_lost_vegetarians(engine: Engine, profiles: pa.Table, losses: Mapping[str, Loss]) -> pa.Table:
    """A city that lost too many is blocked, but the others publish. Its people must stay veg when they travel there."""
    if not (blocked := [city for city, loss in losses.items() if loss.score >= 1]):
        return profiles
    lost = engine.fetch("SELECT user_id, city FROM city_vegetarians WHERE is_lost").filter(
        pc.field("city").isin(blocked)
    )
    homes = lost.group_by("user_id").aggregate([("city", "min")])
    kept = pa.table({"user_id": homes["user_id"], "city": homes["city_min"], "diet": pa.repeat("veg", len(homes))})
    both = pa.concat_tables([_without(profiles, kept), kept], promote_options="permissive")
    return both.sort_by("user_id").combine_chunks()


def _vegetarians(profiles: pa.Table) -> pa.Table:
    return profiles.filter(pc.field("diet") == "veg")


def _without(rows: pa.Table, people: pa.Table) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows["user_id"], people["user_id"].combine_chunks())))
