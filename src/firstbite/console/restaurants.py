"""A city's restaurants as the console shows them: from the input and the live release, with their views and orders."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

import pyarrow.compute as pc
import pyarrow.parquet as pq

from firstbite.store.formats import Restaurant
from firstbite.words import plain

_DAY_MINUTES = 24 * 60
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Directory:
    """Finds restaurants by any words of their name, id, area or cuisines."""

    def __init__(self, listed: Sequence[Restaurant], live: Sequence[Restaurant]) -> None:
        self.live_ids = {restaurant.restaurant_id for restaurant in live}
        self.by_id = {restaurant.restaurant_id: restaurant for restaurant in (*listed, *live)}
        self.cuisines = sorted({cuisine for restaurant in live for cuisine in restaurant.cuisines})
        self._ordered = sorted(self.by_id.values(), key=lambda restaurant: name_of(restaurant).lower())
        self._texts = [
            " ".join(map(plain, (r.name or "", r.restaurant_id, r.area or "", *r.cuisines))) for r in self._ordered
        ]

    def search(self, query: str) -> list[Restaurant]:
        """Returns them by name, with those whose name starts with the query first."""
        matches = list(zip(self._texts, self._ordered, strict=True))
        for word in {plain(word) for word in query.split()[:10]}:
            matches = [match for match in matches if word in match[0]]
        start = plain(query)
        return [restaurant for _, restaurant in sorted(matches, key=lambda match: not match[0].startswith(start))]

    def name(self, restaurant_id: str) -> str:
        return name_of(self.by_id[restaurant_id]) if restaurant_id in self.by_id else restaurant_id


@dataclass(frozen=True)
class Tally:
    views: int | None  # None with no impression log.
    orders: int


class Trade:
    """The views and orders that a daily report counted, by restaurant and day."""

    def __init__(self, parquet: bytes, last_day: date) -> None:
        self._table = pq.read_table(io.BytesIO(parquet))
        self.first_day: date = pc.min(self._table["day"]).as_py() or last_day
        self.last_day, self.is_empty = last_day, not len(self._table)
        self.has_views = self._table["views"].null_count < len(self._table)
        sums = self._table.group_by("restaurant_id").aggregate([("views", "sum"), ("orders", "sum")]).to_pylist()
        self._totals = {row["restaurant_id"]: self._tally(row["views_sum"], row["orders_sum"]) for row in sums}
        self._nothing = self._tally(0, 0)

    def total(self, restaurant_id: str) -> Tally:
        return self._totals.get(restaurant_id, self._nothing)

    def by_day(self, restaurant_id: str) -> dict[date, Tally]:
        rows = self._table.filter(pc.field("restaurant_id") == restaurant_id).to_pylist()
        days = (self.first_day + timedelta(n) for n in range((self.last_day - self.first_day).days + 1))
        return dict.fromkeys(days, self._nothing) | {
            row["day"]: self._tally(row["views"], row["orders"]) for row in rows
        }

    def _tally(self, views: int | None, orders: int | None) -> Tally:
        return Tally(int(views or 0) if self.has_views else None, int(orders or 0))


def name_of(restaurant: Restaurant) -> str:
    return restaurant.name or restaurant.restaurant_id


def opening_hours(restaurant: Restaurant) -> Iterator[str]:
    """Yields lines such as "Mon to Fri: 11:00 to 23:00"."""
    if restaurant.has_unreadable_hours:
        yield "Cannot be read, so it comes last in every feed"
    elif restaurant.open_minutes is None:
        yield "Not given, so it counts as always open"
    else:
        spans = restaurant.open_minutes
        for hours, group in groupby(range(7), lambda weekday: _hours_on(spans, weekday)):
            days = [_WEEKDAYS[weekday] for weekday in group]
            yield f"{' to '.join(dict.fromkeys([days[0], days[-1]]))}: {hours}"


def _hours_on(spans: Sequence[tuple[int, int]], weekday: int) -> str:
    midnight = weekday * _DAY_MINUTES
    clipped = [(max(start - midnight, 0), min(end - midnight, _DAY_MINUTES)) for start, end in spans]
    times = [" to ".join(f"{at // 60:02}:{at % 60:02}" for at in span) for span in clipped if span[0] < span[1]]
    return ", ".join(times) or "shut"
