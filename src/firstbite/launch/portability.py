"""Asks whether the ranker works in a city that it has never seen, by pretending that each older city is new."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from firstbite import progress
from firstbite.errors import RejectedError
from firstbite.learn.promotion import AT_LAUNCH, judge, ndcg
from firstbite.learn.specs import ranker_spec
from firstbite.learn.training import Logs
from firstbite.measure.holdout import last_days, rank_orders
from firstbite.measure.ranking import mean_and_error
from firstbite.scorers.model import Model
from firstbite.scorers.ranker import Ranker
from firstbite.store.model_log import Comparison, Rival

_HELD_OUT_DAYS = 28
_ENOUGH_ORDERS = 50
_WEEKLY_CITIES, _WEEKLY_ORDERS = 3, 600
_YOUNG_DAYS = (0, 5)


@dataclass(frozen=True)
class Transfer:
    """NDCG@10 on people's first orders in one city, with that city's history hidden."""

    city: str
    orders: int
    portable: float | None  # Trained on the other cities. None where there are none.
    local: float  # Trained on this city.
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


def check_portability(logs: Logs, launching: str) -> list[Transfer]:
    try:
        before, windows = last_days(logs, _HELD_OUT_DAYS)
    except RejectedError:
        return []
    older = {
        city: daily
        for city, daily in before.items()
        if city != launching and sum(daily.values()) >= logs.settings.training.min_examples
    }
    transfers = []
    for city in older:
        with progress.step(f"Hold out {city}"):
            models = {"local": logs.train({city: older[city]})}
            if others := {other: daily for other, daily in older.items() if other != city}:
                models["portable"] = logs.train(others)
            orders = rank_orders(logs, models, [windows[city].with_past(0)])
        # Anyone can recommend a repeat order, and nearest-first is not even trying to.
        orders = orders[orders.users == "new users"]
        if len(orders) >= _ENOUGH_ORDERS:
            gains = pd.DataFrame(
                {name: ndcg(orders[name].to_numpy()) for name in (*models, "nearest first")}, orders.index
            )
            lead, error = mean_and_error(gains.get("portable", gains.local) - gains["nearest first"], orders)
            means = {name: round(mean_and_error(gains[name], orders)[0], 3) for name in gains}
            is_behind = lead + 1.645 * error < 0
            transfers.append(
                Transfer(city, len(orders), means.get("portable"), means["local"], means["nearest first"], is_behind)
            )
    return transfers
