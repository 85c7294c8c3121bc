"""The attention that a card gets: at position p of a shelf, level x p ** -exponent of the feed's first card's."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array, numbers

USUAL_EXPONENT = 0.7
_USUAL_SPREAD = 0.3
_LEVEL_ORDERS = 5  # With this many orders, a shelf's level is halfway from the feed's to its own.


def attention_by_shelf(counts: pa.Table) -> Iterator[tuple[str, float, float]]:
    """Yields each shelf of one city with its exponent and level.

    Only past customers see `order_again`, so its level is 0: its cards are no evidence of general appeal.
    """
    restaurant = counts["restaurant_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    exponents, sums = {}, {}
    for shelf in sorted(counts["shelf"].unique().to_pylist()):
        is_here = pc.equal(counts["shelf"], pa.scalar(shelf))
        exponents[shelf] = position_exponent(counts.filter(is_here))
        attention = numbers(counts, "views") * numbers(counts, "position") ** -exponents[shelf]
        sums[shelf] = np.stack(
            [np.bincount(restaurant, values * is_here.to_numpy()) for values in (numbers(counts, "orders"), attention)]
        )
    for shelf, exponent in exponents.items():
        yield shelf, exponent, 0.0 if shelf == "order_again" else _level(sums[shelf], sums.get("feed", sums[shelf]))


def _level(shelf: Array, feed: Array) -> float:
    """Returns the Mantel-Haenszel ratio of two order rates, from each restaurant's orders and attention on both."""
    both = shelf[1] + feed[1] + 1e-12
    return round(
        float((shelf[0] @ (feed[1] / both) + _LEVEL_ORDERS) / (feed[0] @ (shelf[1] / both) + _LEVEL_ORDERS)), 3
    )


def position_exponent(counts: pa.Table) -> float:
    """Fits orders = views x the restaurant's own rate x attention.

    Only differences between positions of one restaurant count, so good restaurants being placed first does not pass
    for attention. Where restaurants never move, the usual exponent stands.
    """
    restaurant = counts["restaurant_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    depth, views, orders = np.log(numbers(counts, "position")), numbers(counts, "views"), numbers(counts, "orders")
    sold = np.bincount(restaurant, orders)

    def neg_log_likelihood(exponent: float) -> float:
        attention = np.bincount(restaurant, views * np.exp(-exponent * depth))
        prior = ((exponent - USUAL_EXPONENT) / _USUAL_SPREAD) ** 2 / 2
        return float(exponent * orders @ depth + sold @ np.log(attention + 1e-12) + prior)

    return round(float(scipy.optimize.minimize_scalar(neg_log_likelihood, bounds=(0, 2.5), method="bounded").x), 2)
