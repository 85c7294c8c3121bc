"""Asks whether the ranker works in a city that it has never seen, by pretending that each older city is new."""

from dataclasses import dataclass

import pandas as pd

from firstbite import progress
from firstbite.errors import RejectedError
from firstbite.learn.promotion import ndcg
from firstbite.learn.training import Logs
from firstbite.measure.holdout import last_days, rank_orders
from firstbite.measure.ranking import mean_and_error

_HELD_OUT_DAYS = 28
_ENOUGH_ORDERS = 50


@dataclass(frozen=True)
class Transfer:
    """NDCG@10 on people's first orders in one city, with that city's history hidden."""

    city: str
    orders: int
    portable: float | None  # Trained on the other cities. None where there are none.
    local: float  # Trained on this city.
    nearest: float
    is_behind_nearest: bool  # By more than chance.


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
