"""NDCG and recall, with intervals, from the places that orders took."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from firstbite.learn.promotion import mean_by_people, ndcg

GROUPINGS = ("users", "restaurants", "orders")


def mean_and_error(values: ArrayLike, orders: pd.DataFrame) -> tuple[float, float]:
    return mean_by_people(values, orders.weight, orders.customer)


def rankings(orders: pd.DataFrame) -> list[str]:
    return [name for name in orders.columns if name not in ("city", "customer", "weight", *GROUPINGS)]


def summarise(orders: pd.DataFrame) -> list[dict[str, Any]]:
    """One row for each city, group, ranking and metric, with a 95% interval."""
    rows = []
    for city, city_orders in orders.groupby("city"):
        for group, members in [
            ("all", city_orders),
            *(pair for grouping in GROUPINGS for pair in city_orders.groupby(grouping)),
        ]:
            for ranking in rankings(orders):
                places = members[ranking]
                for metric, values in ("ndcg@10", ndcg(places.to_numpy())), ("recall@10", places < 10):
                    mean, error = mean_and_error(values, members)
                    bounds = {"value": mean, "low": max(0, mean - 1.96 * error), "high": min(1, mean + 1.96 * error)}
                    names = {"city": city, "group": group, "ranking": ranking, "metric": metric, "count": len(members)}
                    rows.append(names | {name: round(value, 4) for name, value in bounds.items()})
    return rows
