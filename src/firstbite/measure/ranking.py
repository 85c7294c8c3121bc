"""NDCG and recall, with intervals, from the places that orders took."""

from typing import Any

import numpy as np
import pandas as pd

from firstbite.learn.promotion import ndcg

GROUPINGS = ("users", "restaurants", "orders")


def mean_and_error(values: pd.Series, customers: pd.Series) -> tuple[float, float]:
    """One person's orders are alike, so the standard error counts people and not orders."""
    mean = float(values.mean())
    by_person = (values - mean).groupby(customers).sum()
    people = len(by_person)
    return mean, float(np.sqrt((by_person**2).sum() * people / (people - 1))) / len(values) if people > 1 else 1.0


def summarise(orders: pd.DataFrame) -> list[dict[str, Any]]:
    """One row for each city, group, ranking and metric, with a 95% interval."""
    rankings = [name for name in orders.columns if name not in ("city", "customer", *GROUPINGS)]
    rows = []
    for city, own in orders.groupby("city"):
        for group, members in [("all", own), *(pair for grouping in GROUPINGS for pair in own.groupby(grouping))]:
            for ranking in rankings:
                places = members[ranking]
                for metric, values in ("ndcg@10", ndcg(places.to_numpy())), ("recall@10", places < 10):
                    mean, error = mean_and_error(pd.Series(values, places.index, float), members.customer)
                    bounds = {"value": mean, "low": max(0, mean - 1.96 * error), "high": min(1, mean + 1.96 * error)}
                    names = {"city": city, "group": group, "ranking": ranking, "metric": metric, "count": len(members)}
                    rows.append(names | {name: round(value, 4) for name, value in bounds.items()})
    return rows
