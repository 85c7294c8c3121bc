"""Ranks the orders of held-out days with a model that never saw them, beside simple baselines."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from firstbite.aggregate.snapshots import Snapshot
from firstbite.errors import RejectedError
from firstbite.features.arrays import Array, filled, kilometres
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import eligible
from firstbite.learn.examples import offer
from firstbite.learn.plan import Window, draw_restaurants
from firstbite.learn.promotion import places_of_orders, position_weights
from firstbite.learn.training import Logs
from firstbite.scorers.model import CityModel, Model

Split = Literal["time", "restaurant", "city"]
OURS = "firstbite"
_ORDERS_A_CITY = 8_000
_NEW_RESTAURANT_DAYS = 14


def last_days(logs: Logs, days: int) -> tuple[dict[str, dict[date, int]], dict[str, Window]]:
    """Cuts each city's sound days in two: those to learn from, and a window of the last ones, at most a third."""
    before, windows = {}, {}
    for city, daily in logs.days().items():
        ordered = sorted(daily)
        if held := min(days, len(ordered) // 3):
            first = ordered[-held]
            before[city] = {day: daily[day] for day in ordered[:-held]}
            past = timedelta(logs.settings.popularity.history_days)
            snapshot = Snapshot(city, first - past, first - timedelta(1), listed_by=first)
            windows[city] = Window(snapshot, ordered[-1], _ORDERS_A_CITY, round=-1)
    if not windows:
        raise RejectedError("No city has three sound days of orders, so there is nothing to hold out.")
    return before, windows


def hold_out(logs: Logs, split: Split, days: int, cities: list[str]) -> pd.DataFrame:
    """One row for each held-out order: its groups, and its place under each ranking."""
    before, every_window = last_days(logs, days)
    windows = [window for city, window in every_window.items() if city in cities]
    if not windows:
        raise RejectedError(f"{', '.join(cities)} has too few sound days of orders to hold any out.")
    if split == "time":
        return rank_orders(logs, {OURS: logs.train(before)}, windows)
    if split == "restaurant":
        hidden = draw_restaurants(
            [restaurant_id for city in cities for restaurant_id in logs.catalogues[city].ids], "held out"
        )
        windows = [window.hiding(hidden) for window in windows]
        return rank_orders(logs, {OURS: logs.train(before, hidden)}, windows)
    if len(before) < 2:
        raise RejectedError("Only one city has orders, so there is no other to learn from. Use another --split.")
    frames = []
    for window in windows:
        model = logs.train({city: daily for city, daily in before.items() if city != window.snapshot.city})
        frames.append(rank_orders(logs, {OURS: model}, [window.with_past(0)]))
    return pd.concat(frames, ignore_index=True)


def rank_orders(logs: Logs, models: Mapping[str, Model], windows: list[Window]) -> pd.DataFrame:
    """Each order is ranked among the cards on screen, or with no view among all that could have been shown.

    Ranking a viewed order against restaurants that its user never saw would reward copying the old feed.
    Where restaurants are hidden, only those are ranked.
    """
    frames, declared = [], logs.declared(max((window.last_day for window in windows), default=date.min))
    for stage in logs.replay(windows):
        with threadpool_limits(1, "blas"):
            scene, batches = stage()
        market, hidden = scene.market, scene.window.snapshot.hidden
        city_models = {name: CityModel(model, market) for name, model in models.items()}
        for batch, choices in batches:
            chosen = np.array([market.catalogue.index[choice.chosen] for choice in choices])
            allowed = eligible(market, batch) & (market.catalogue.mask(hidden) if hidden else True)
            picks, on_offer, attention = offer(market, batch, choices, allowed)
            is_chosen = on_offer & (np.arange(allowed.shape[1]) == chosen[:, None])
            shortlisted = picks.of(on_offer), picks.of(is_chosen)
            that_day = declared.columns(scene.window.snapshot.city, batch, picks)
            places = {
                name: places_of_orders(
                    model.score(batch, picks, declared=that_day).scores - 1e3 * picks.tier, *shortlisted
                )
                for name, model in city_models.items()
            }
            for name, scores in _baselines(market, batch).items():
                places[name] = places_of_orders(scores, on_offer, is_chosen)
            groups = {
                "city": market.catalogue.city.name,
                "customer": [choice.customer for choice in choices],
                "weight": position_weights(attention, is_chosen),
                "users": np.array(["new users", "early users", "warm users"])[np.digitize(batch.order_count, [1, 5])],
                "restaurants": np.where(
                    market.stats["age"][chosen] < np.log1p(_NEW_RESTAURANT_DAYS),
                    "new restaurants",
                    "established restaurants",
                ),
                "orders": np.where((batch.past == chosen[:, None]).any(1), "repeat orders", "first-time orders"),
            }
            frames.append(pd.DataFrame(groups | places)[is_chosen.any(1) & (on_offer.sum(1) > 1)])
    if not sum(map(len, frames)):
        raise RejectedError("The held-out days have no order that a feed could have led to. Hold out more days.")
    return pd.concat(frames, ignore_index=True)


def _baselines(market: Market, batch: RequestBatch) -> dict[str, Array]:
    nearest = -filled(kilometres(batch.point, market.point), 1e3)
    area_list = market.logs["share"][batch.area, batch.meal]
    again = np.zeros(nearest.shape)
    rows, places = np.nonzero(batch.has_past)
    np.add.at(again, (rows, batch.past[rows, places]), 1e4 * (1 + 0.01 * 0.9**places))
    return {
        "city popularity": np.broadcast_to(market.stats["orders"], nearest.shape),
        "nearest first": nearest,
        "area list": area_list,
        "again, then nearest": again + nearest,
        "again, then area list": again + area_list,
    }
