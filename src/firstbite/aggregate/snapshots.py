"""A snapshot is a city at the end of a day. One set of queries sums up any number of them at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from firstbite.aggregate.bursts import build_bursts
from firstbite.aggregate.position import USUAL_EXPONENT, attention_by_shelf
from firstbite.aggregate.state import MarketState, sum_views
from firstbite.engines import Engine
from firstbite.features.user_store import USER_TABLES
from firstbite.posterior.fit import SUMS

_STEPS = ("seen_restaurants", "seen_orders", "tenures", "opens")


@dataclass(frozen=True)
class Snapshot:
    city: str
    first_day: date  # Orders before it are not seen.
    last_day: date
    listed_by: date = date(9000, 1, 1)  # Restaurants listed after it are not seen.
    hidden: tuple[str, ...] = field(default=(), repr=False)  # Restaurants that are seen as if listed tomorrow.
    absent: tuple[str, ...] = field(default=(), repr=False)  # Restaurants that are not seen at all.


def build_markets(
    engine: Engine,
    snapshots: Sequence[Snapshot],
    skipped_days: Collection[tuple[str, date]] = (),
    state: MarketState | None = None,
) -> None:
    """Builds the sums that a market is fitted to. In them, `snapshot` is a place in the sequence."""
    engine.put(
        "snapshots",
        {"snapshot": int, "city": str, "first_day": date, "last_day": date, "listed_by": date},
        [
            (n, snapshot.city, snapshot.first_day, snapshot.last_day, snapshot.listed_by)
            for n, snapshot in enumerate(snapshots)
        ],
    )
    hidden = [(n, restaurant) for n, snapshot in enumerate(snapshots) for restaurant in snapshot.hidden]
    engine.put("hidden_restaurants", {"snapshot": int, "restaurant_id": str}, hidden)
    engine.put(
        "absent_restaurants", {"restaurant_id": str}, zip({r for snapshot in snapshots for r in snapshot.absent})
    )
    engine.put("skipped_days", {"city": str, "day": date}, skipped_days)

    engine.build("market/horizons", "market/city_horizons")
    build_bursts(engine)
    if state:
        state.roll_forward(engine, skipped_days)
    else:
        sum_views(engine)
    engine.build("market/position_counts")
    by_city = engine.split("position_counts", "city")
    decays = [(city, *shelf) for city, counts in by_city.items() for shelf in attention_by_shelf(counts)]
    engine.parameters["usual_exponent"] = USUAL_EXPONENT  # For a shelf that no snapshot has seen.
    engine.put("position_decay", {"city": str, "shelf": str, "exponent": float, "level": float}, decays)

    engine.build(*(f"market/{name}" for name in dict.fromkeys((*_STEPS, *SUMS))))


def build_people(engine: Engine, askers: str) -> None:
    """Builds the people tables for those that a query names: tomorrow's users, or the sampled choices of training."""
    engine.build(askers, *(f"market/{name}" for name in USER_TABLES))


def fetch_sums(engine: Engine, count: int) -> list[dict[str, pa.Table]]:
    """Each snapshot's sums, and its people."""
    parts = {name: engine.split(name) for name in (*SUMS, *USER_TABLES)}
    return [{name: by_snapshot[n] for name, by_snapshot in parts.items()} for n in range(count)]
