"""Which past moments training replays.

A window is a run of days whose orders are examples. Its vantage is the day before, so features never see their label.
Some vantages hide a third of the restaurants or most of the city's past, to teach the ranker what cold looks like.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from firstbite.aggregate.vantages import Vantage
from firstbite.learn.specs import RankerSpec

_WINDOWS = 8
_SHORTEST_SPAN_DAYS = 56
_HIDDEN_SHARE = 0.3
_YOUNG_CITY_DAYS = (0, 42, 0, 10)  # The past that a city is left with, in every other window.
_COLD_SHARE = 0.4  # Of a window's examples.


@dataclass(frozen=True)
class Window:
    vantage: Vantage
    last_day: date
    quota: int
    round: int  # Rises with time. Round -1 is held out.
    is_cold: bool

    @property
    def is_held_out(self) -> bool:
        return self.round < 0


def city_weights(orders: Mapping[str, int], spec: RankerSpec) -> dict[str, float]:
    """Each city's share of training. It grows with the city's orders and levels off, so no giant drowns the rest."""
    raw = {city: count / (count + spec.city_half_weight) for city, count in orders.items()}
    return {city: weight / sum(raw.values()) for city, weight in raw.items()}


def plan_city(
    city: str,
    daily: Mapping[date, int],
    restaurants: Sequence[str],
    examples: int,
    history_days: int,
    held_out_days: int,
) -> list[Window]:
    """`daily` is the city's orders on each sound day that has any."""
    days = sorted(daily)
    held = min(held_out_days, (len(days) + 2) // 4)
    days, held_days = days[: len(days) - held], days[len(days) - held :]

    def window(run: Sequence[date], quota: float, number: int, past: int, hidden: tuple[str, ...] = ()) -> Window:
        vantage = Vantage(city, run[0] - timedelta(past), run[0] - timedelta(1), listed_by=run[0], hidden=hidden)
        return Window(vantage, run[-1], max(1, round(quota)), number, bool(hidden) or past < history_days)

    # A busy city trains on its last eight weeks. A quiet one reaches back until it has orders enough.
    enough = int(np.searchsorted(np.cumsum([daily[day] for day in reversed(days)]), 2 * examples)) + 1
    days = days[-max(_SHORTEST_SPAN_DAYS, enough) :]
    runs = [[days[at] for at in run] for run in np.array_split(range(len(days)), min(_WINDOWS, len(days)))]
    windows = [window(held_days, max(200, examples / 5), -1, history_days)] if held else []
    for number, run in enumerate(runs, start=_WINDOWS - len(runs)):
        quota = examples / len(runs)
        windows.append(window(run, quota * (1 - _COLD_SHARE), number, history_days))
        if number % 2:
            hidden = draw_restaurants(restaurants, str(number))
            windows.append(window(run, quota * _COLD_SHARE, number, history_days, hidden))
        else:
            windows.append(window(run, quota * _COLD_SHARE, number, _YOUNG_CITY_DAYS[number // 2]))
    return windows


def draw_restaurants(restaurants: Sequence[str], salt: str) -> tuple[str, ...]:
    """About a third of them, the same on every run."""
    return tuple(
        one for one in restaurants if hashlib.sha256(f"{salt} {one}".encode()).digest()[0] < 256 * _HIDDEN_SHARE
    )
