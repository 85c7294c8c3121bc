"""How fast attention falls down a feed: a card at position p is worth p ** -exponent of one at the top."""

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize_scalar

from firstbite.features.arrays import numbers

USUAL_EXPONENT = 0.7
_USUAL_SPREAD = 0.3


def position_exponent(counts: pa.Table) -> float:
    """Fits orders = views x the restaurant's own rate x attention.

    Only differences between positions of one restaurant count, so good restaurants being placed first does not pass
    for attention. Where restaurants never move, the usual exponent stands.
    """
    restaurant = counts["restaurant_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    depth, views, orders = np.log(numbers(counts, "position")), numbers(counts, "views"), numbers(counts, "orders")
    sold = np.bincount(restaurant, orders)

    def misfit(exponent: float) -> float:
        attention = np.bincount(restaurant, views * np.exp(-exponent * depth))
        prior = ((exponent - USUAL_EXPONENT) / _USUAL_SPREAD) ** 2 / 2
        return float(exponent * orders @ depth + sold @ np.log(attention + 1e-12) + prior)

    return round(float(minimize_scalar(misfit, bounds=(0, 2.5), method="bounded").x), 2)
