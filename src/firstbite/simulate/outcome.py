"""What came of a simulated launch, counted from its logs."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from firstbite.config import Exploration
from firstbite.features.arrays import Array
from firstbite.simulate.story import LAUNCH, TIMEZONE, Discounts
from firstbite.simulate.visits import Logs
from firstbite.simulate.world import World
from firstbite.store.formats import City

PolicyName = Literal["old", "plain", "rival", "firstbite", "oracle"]
FULL_DAYS = 42
_FIRST_ORDER_DAYS = 7
_PLAN = Exploration()  # Every policy is held to the default floor and the default budget.


class Run(BaseModel):
    policy: PolicyName
    seed: int
    days: int = FULL_DAYS
    scale: float = 1  # Of the launching city's people.
    discounts: Discounts = "none"

    @property
    def last_day(self) -> date:
        return LAUNCH + timedelta(self.days - 1)

    def __str__(self) -> str:
        return f"{self.policy}-seed-{self.seed}"


class Rate(BaseModel):
    hits: int
    count: int

    @classmethod
    def of(cls, is_hit: Array) -> Rate:
        return cls(hits=int(is_hit.sum()), count=len(is_hit))


class Outcome(BaseModel):
    simulated: Literal[True] = True
    run: Run
    daily_orders: list[Rate]  # Each day's visits, and those that ended in a delivered order from the feed.
    rates: dict[str, Rate]


def measure(run: Run, world: World, days: Sequence[Logs], has_left: Array) -> Outcome:
    orders = pd.concat(logs["orders"] for logs in days).sort_values("updated_at")
    orders = orders.drop_duplicates("order_id", keep="last").query("status == 'delivered'")
    visits = [logs["impressions"].request_id.drop_duplicates() for logs in days]
    daily = [Rate.of(ids.isin(orders.request_id).to_numpy()) for ids in visits]

    joined, listed = _day_number(world.joined), _day_number(world.listed)
    first_order = orders.groupby("user_id").ordered_at.min().dt.tz_localize(None).reindex(world.users.user_id)
    in_time = _day_number(first_order.to_numpy()) < joined + _FIRST_ORDER_DAYS

    # (days, restaurants)
    views = np.array(
        [logs["impressions"].restaurant_id.value_counts().reindex(world.ids, fill_value=0) for logs in days]
    )
    age = np.arange(len(days))[:, None] - listed
    is_new = (age >= 0) & (age < _PLAN.floor_days)
    has_floor, is_due = (views * is_new).sum(0) >= _PLAN.floor_views, is_new.sum(0) == _PLAN.floor_days
    return Outcome(
        run=run,
        daily_orders=daily,
        rates={
            "orders_per_visit": Rate(hits=sum(day.hits for day in daily), count=sum(day.count for day in daily)),
            "first_order_rate": Rate.of(in_time[joined + _FIRST_ORDER_DAYS <= len(days)]),
            "left": Rate.of(has_left[joined < len(days)]),
            "coverage": Rate.of(has_floor[is_due]),
            "coverage_in_budget": Rate.of(has_floor[is_due & is_in_budget(views.sum(1), is_new)]),
        },
    )


def is_in_budget(daily_cards: Array, is_new: Array) -> Array:
    """Whether an equal part of each day's planned slots, among those in their first two weeks, adds up to the floor."""
    city = City(name="", timezone=TIMEZONE, launch_date=LAUNCH, meals={}, exploration=_PLAN)
    slots = daily_cards * [city.exploration_share(day.date()) for day in pd.date_range(LAUNCH, periods=len(is_new))]
    return np.asarray((slots / is_new.sum(1).clip(1)) @ is_new >= _PLAN.floor_views)


def _day_number(moments: Array) -> Array:
    """From 0 on the launch date, and NaN where there is no moment."""
    return np.asarray(np.floor((moments - np.datetime64(LAUNCH)) / np.timedelta64(1, "D")))
