"""Finds the areas that have stopped ordering while the rest of their city has not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array

_LEFT = 0.25  # An area has stopped when it has at most this part of its usual orders.
# Every area is tested every day, so chance must be a very poor explanation. Weather and offers make a bad day
# likelier than the test assumes, so the less complete and the shorter a stop is, the more proof it needs.
_CHANCE_OF_FEW, _CHANCE_OF_NONE, _CHANCE_OF_NONE_FOR_A_WEEK = 1e-9, 1e-5, 1e-3


class Stop(NamedTuple):
    area: str
    days: int  # The last this many.
    orders: int
    usual: float  # What it would have had with its earlier share of the city's orders.


def stopped_areas(daily_orders: Mapping[str, Sequence[int]]) -> Iterator[Stop]:
    city = np.sum(list(daily_orders.values()), axis=0)
    for area, counts in daily_orders.items():
        orders = np.array(counts)
        if len(orders) > 1 and (stop := _stop(area, orders[::-1], (city - orders)[::-1])):
            yield stop


def _stop(area: str, orders: Array, others: Array) -> Stop | None:
    """Tries each day as the first of the stop, and takes the likeliest. The arrays start with the newest day."""
    recent, recent_others = orders.cumsum()[:-1], others.cumsum()[:-1]
    before, others_before = orders.sum() - recent, others.sum() - recent_others
    share = before / np.maximum(others_before, 1)
    chance = scipy.special.bdtr(recent, orders.sum(), recent_others / max(others.sum(), 1))
    is_a_week = np.arange(1, len(orders)) >= 7
    has_next_to_none = recent <= 0.1 * share * recent_others
    limit = np.where(has_next_to_none, np.where(is_a_week, _CHANCE_OF_NONE_FOR_A_WEEK, _CHANCE_OF_NONE), _CHANCE_OF_FEW)
    is_stop = (chance < limit) & (recent <= _LEFT * share * recent_others) & (others_before > 0)
    if not is_stop.any():
        return None
    at = int(np.where(is_stop, chance, 1).argmin())
    days, usual = at + 1, share[at] * recent_others[at]
    has_resumed = orders[0] > _LEFT * share[at] * others[0] + 1
    # An office district is quiet every weekend.
    weeks_ago = [day for day in range(7, len(orders)) if day % 7 < days]
    is_weekly = (
        days < 7 and bool(weeks_ago) and orders[weeks_ago].sum() <= 2 * _LEFT * share[at] * others[weeks_ago].sum()
    )
    return None if has_resumed or is_weekly else Stop(area, days, int(recent[at]), float(usual))
