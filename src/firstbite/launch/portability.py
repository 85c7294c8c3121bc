"""Asks whether the ranker works in a city that it has never seen, by pretending that each older city is new."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

from firstbite import progress
from firstbite.errors import RejectedError
from firstbite.learn.promotion import AT_LAUNCH, judge, ndcg
from firstbite.learn.specs import ranker_spec
from firstbite.learn.training import Logs
from firstbite.measure.holdout import last_days, rank_orders
from firstbite.measure.ranking import mean_and_error
from firstbite.models.ranker.score import Ranker
from firstbite.scorers.model import Model
from firstbite.store.model_log import Comparison, Rival

_HELD_OUT_DAYS = 28
_ENOUGH_ORDERS = 50
_CITIES, _EXAMPLES, _ORDERS_A_CITY = 4, 10_000, 3_000  # Someone is waiting for the launch check.
_WEEKLY_CITIES, _WEEKLY_ORDERS = 3, 600
_YOUNG_DAYS = (0, 5)


class Transfer(NamedTuple):
    """NDCG@10 on people's first orders in one city, with that city's history hidden."""

    city: str
    orders: int
    portable: float  # Trained on other cities.
    nearest: float
    is_behind_nearest: bool  # By more than chance.


def compare_at_launch(logs: Logs, challenger: Model, rivals: Mapping[Rival, Model]) -> list[Comparison]:
    """The weekly check, which refits nothing: the largest cities lose their own weights, and most of their history."""
    gate = ranker_spec(logs.settings.models).promotion
    models = {"challenger": challenger} | {str(name): model for name, model in rivals.items()}
    try:
        before, windows = last_days(logs, gate.held_out_days)
        largest = sorted(before, key=lambda city: -sum(before[city].values()))[:_WEEKLY_CITIES]
        young = [
            replace(windows[city], quota=_WEEKLY_ORDERS).with_past(days) for city in largest for days in _YOUNG_DAYS
        ]
        orders = rank_orders(logs, {name: _as_unseen(model) for name, model in models.items()}, young)
    except RejectedError:
        return []
    if len(orders) < _ENOUGH_ORDERS:
        return []
    gains = {name: ndcg(orders[name].to_numpy()) for name in models}
    return [
        judge(AT_LAUNCH, name, gains["challenger"], gains[name], orders.weight, orders.customer, gate)
        for name in rivals
    ]


def _as_unseen(model: Model) -> Model:
    return replace(model, ranker=Ranker(model.ranker.file.model_copy(update={"city_weights": {}, "tree_trust": {}})))


def check_portability(logs: Logs, launching: str) -> tuple[list[str], list[Transfer]]:
    """Returns the older cities with orders enough, and how a ranker trained without each of the largest did there.

    They are dealt into two halves, each judged by the other's model, so two fits do for any number of cities.
    """
    try:
        before, windows = last_days(logs, _HELD_OUT_DAYS)
    except RejectedError:
        return [], []
    training = logs.settings.training
    orders = {city: sum(daily.values()) for city, daily in before.items() if city != launching}
    older = sorted((city for city in orders if orders[city] >= training.min_examples), key=lambda city: -orders[city])
    if len(older) < 2:
        return older, []
    fewer = training.model_copy(update={"max_examples": min(training.max_examples, _EXAMPLES)})
    logs = replace(logs, settings=logs.settings.model_copy(update={"training": fewer}), cities_a_round=1)
    halves, models, transfers = (older[:_CITIES:2], older[1:_CITIES:2]), [], []
    # A fit takes one core, so the engine goes on beside it. The limit is the process's, and must outlast both.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as fitting:
        for held_out, learned in halves, halves[::-1]:
            with progress.step(f"Learn from {' and '.join(learned)}"), suppress(RejectedError):
                models.append((held_out, fitting.submit(logs.fit, logs.gather({c: before[c] for c in learned}))))
        for held_out, model in models:
            with progress.step(f"Hold out {' and '.join(held_out)}"), suppress(RejectedError):  # Nothing to rank.
                as_new = [replace(windows[city], quota=_ORDERS_A_CITY).with_past(0) for city in held_out]
                ranked = rank_orders(logs, {"portable": model.result()}, as_new)
                # Anyone can recommend a repeat order, and nearest-first is not even trying to.
                first_orders = ranked[ranked.users == "new users"].groupby("city")
                transfers += [_transfer(city, rows) for city, rows in first_orders if len(rows) >= _ENOUGH_ORDERS]
    return older, sorted(transfers)


def _transfer(city: str, orders: pd.DataFrame) -> Transfer:
    portable, nearest = (ndcg(orders[name].to_numpy()) for name in ("portable", "nearest first"))
    lead, error = mean_and_error(portable - nearest, orders)
    means = [round(mean_and_error(gains, orders)[0], 3) for gains in (portable, nearest)]
    return Transfer(city, len(orders), means[0], means[1], is_behind_nearest=lead + 1.645 * error < 0)
