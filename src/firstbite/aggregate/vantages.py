"""A vantage is a city at the end of a day. One set of queries sums up any number of them at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from firstbite.aggregate.bursts import build_bursts
from firstbite.aggregate.position import position_exponent
from firstbite.engines import Engine
from firstbite.features.market import MARKET_TABLES
from firstbite.features.people import PEOPLE_TABLES

_STEPS = ("seen_restaurants", "seen_orders", "areas", "reach", "tenures", "exposures", "expected_orders")


@dataclass(frozen=True)
class Vantage:
    city: str
    first_day: date  # Orders before it are not seen.
    last_day: date
    listed_by: date = date(9000, 1, 1)  # Restaurants listed after it are not seen.
    hidden: tuple[str, ...] = field(default=(), repr=False)  # Restaurants that are seen as if listed tomorrow.
    absent: tuple[str, ...] = field(default=(), repr=False)  # Restaurants that are not seen at all.


def build_markets(engine: Engine, vantages: Sequence[Vantage], skipped_days: Collection[tuple[str, date]] = ()) -> None:
    """Builds the market and people tables. In them, `vantage` is a place in the sequence."""
    engine.put(
        "vantages",
        {"vantage": int, "city": str, "first_day": date, "last_day": date, "listed_by": date},
        [(n, one.city, one.first_day, one.last_day, one.listed_by) for n, one in enumerate(vantages)],
    )
    hidden = [(n, restaurant) for n, one in enumerate(vantages) for restaurant in one.hidden]
    engine.put("hidden_restaurants", {"vantage": int, "restaurant_id": str}, hidden)
    engine.put("absent_restaurants", {"restaurant_id": str}, zip({r for one in vantages for r in one.absent}))
    engine.put("skipped_days", {"city": str, "day": date}, skipped_days)

    build_bursts(engine)
    engine.build("market/position_counts")
    exponents = [(city, position_exponent(counts)) for city, counts in engine.split("position_counts", "city").items()]
    engine.put("position_decay", {"city": str, "exponent": float}, exponents)

    engine.build(*(f"market/{name}" for name in dict.fromkeys((*_STEPS, *MARKET_TABLES, *PEOPLE_TABLES))))


def fetch_markets(engine: Engine, count: int, only_users: str | None = None) -> list[dict[str, pa.Table]]:
    """Each vantage's tables. `only_users` names a table of the vantages' users whose rows are wanted."""
    parts = {name: engine.split(name) for name in MARKET_TABLES}
    for name in PEOPLE_TABLES:
        wanted = f"(SELECT * FROM {name} SEMI JOIN {only_users} USING (vantage, user_id))"
        parts[name] = engine.split(wanted if only_users else name)
    return [{name: own[n] for name, own in parts.items()} for n in range(count)]
