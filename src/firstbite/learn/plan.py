"""Which past moments training replays.

A window is a run of days whose orders are examples. Its snapshot is the day before, so features never see their label.
Some snapshots hide a third of the restaurants or most of the city's past, to teach the ranker what cold looks like.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from firstbite.aggregate.snapshots import Snapshot
from firstbite.learn.specs import RankerSpec

_WINDOWS = 6
_RESTAURANTS_A_ROUND = 40_000
_MOST_PAIRS = 400_000_000
_SHORTEST_SPAN_DAYS = 56
_HIDDEN_SHARE = 0.3
_YOUNG_CITY_DAYS = (42, 10)  # The past that a city is left with, in turn.
_WARM, _COLDER, _DAY_ZERO = 0.55, 0.3, 0.15  # Of a window's examples.


@dataclass(frozen=True)
class Window:
    snapshot: Snapshot
    last_day: date
    quota: int
    round: int  # Rises with time. Round -1 is held out.
    is_cold: bool = False
    pretended_launch: date = date.min

    @property
    def is_held_out(self) -> bool:
        return self.round < 0

    @property
    def takes_views(self) -> bool:
        """A feed that knew what sells chose the cards. With that hidden, they would teach that the unproven sell."""
        return self.is_held_out or not self.is_cold

    def hiding(self, restaurants: tuple[str, ...]) -> Window:
        return replace(self, snapshot=replace(self.snapshot, hidden=restaurants), is_cold=True)

    def with_past(self, days: int) -> Window:
        first_day = max(self.snapshot.first_day, self.snapshot.last_day + timedelta(1 - days))
        return replace(
            self, snapshot=replace(self.snapshot, first_day=first_day), is_cold=True, pretended_launch=first_day
        )


def city_weights(orders: Mapping[str, int], spec: RankerSpec) -> dict[str, float]:
    """Each city's share of training. It grows with the city's orders and levels off, so no giant drowns the rest."""
    raw = {city: count / (count + spec.city_half_weight) for city, count in orders.items()}
    return {city: weight / sum(raw.values()) for city, weight in raw.items()}


def examples_of(share: float, most: int, restaurants: int) -> int:
    """A city's part of the sample. Each example costs a pass over its restaurants, so a huge city gives fewer."""
    return min(round(share * most), _MOST_PAIRS // restaurants)


def rounds_of(place: int, turns: float, restaurants: int) -> range:
    """Each snapshot costs a pass over its city. So the cities take the rounds in turns, and a huge one skips some."""
    stride = min(_WINDOWS, math.ceil(max(turns, restaurants / _RESTAURANTS_A_ROUND)))
    return range(place % stride, _WINDOWS, stride)


def plan_city(
    city: str,
    daily: Mapping[date, int],
    restaurants: Sequence[str],
    examples: int,
    history_days: int,
    held_out_days: int,
    rounds: range = range(_WINDOWS),
) -> list[Window]:
    """`daily` is the city's orders on each sound day that has any."""
    days = sorted(daily)
    held = min(held_out_days, (len(days) + 2) // 4)
    days, held_days = days[: len(days) - held], days[len(days) - held :]

    def window(run: Sequence[date], quota: float, number: int) -> Window:
        snapshot = Snapshot(city, run[0] - timedelta(history_days), run[0] - timedelta(1), listed_by=run[0])
        return Window(snapshot, run[-1], max(1, round(quota)), number)

    # A busy city trains on its last eight weeks. A quiet one reaches back until it has orders enough.
    enough = int(np.searchsorted(np.cumsum([daily[day] for day in reversed(days)]), _WARM * examples)) + 1
    days = days[-max(_SHORTEST_SPAN_DAYS, enough) :]
    runs = [[days[at] for at in run] for run in np.array_split(range(len(days)), min(_WINDOWS, len(days)))]
    windows = [window(held_days, max(200, examples / 5), -1)] if held else []
    numbered = dict(enumerate(runs, start=_WINDOWS - len(runs)))
    taken = [number for number in numbered if number in rounds] or list(numbered)[-1:]
    for number in taken:
        run = numbered[number]
        warm, colder, day_zero = (
            window(run, examples / len(taken) * part, number) for part in (_WARM, _COLDER, _DAY_ZERO)
        )
        if number % 3:
            colder = colder.hiding(draw_restaurants(restaurants, str(number)))
        else:
            colder = colder.with_past(_YOUNG_CITY_DAYS[number % 2])
        windows += [warm, colder, day_zero.with_past(0)]
    return windows


def draw_restaurants(restaurants: Sequence[str], salt: str) -> tuple[str, ...]:
    """About a third of them, the same on every run."""
    return tuple(
        restaurant_id
        for restaurant_id in restaurants
        if hashlib.sha256(f"{salt} {restaurant_id}".encode()).digest()[0] < 256 * _HIDDEN_SHARE
    )
