"""Who may be shown at all, and which of them are worth the ranker's time."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from firstbite.features.arrays import Array, along
from firstbite.features.market import Market
from firstbite.features.shoppers import Shoppers

SHORTLIST = 40
UNKNOWN_KM = 5.0
_FIRST = 1e3  # Larger than any difference in score.


def rules(market: Market, shoppers: Shoppers) -> dict[str, Array]:
    """Each rule as (requests, restaurants), true where it is met. Every path to a feed passes through here."""
    catalogue, at = market.catalogue, shoppers.at[:, None]
    met = {
        "listed": catalogue.listed_at <= at,
        "trading": catalogue.closed_at > at,
        "open": catalogue.is_open(shoppers.minute_of_week),
        # An unknown distance is NaN, and so is never beyond the range.
        "in_range": ~(shoppers.km > market.range_km),
        "diet": ~(shoppers.is_veg[:, None] & catalogue.is_non_veg),
        "candidate": np.ones((len(shoppers), len(catalogue)), bool),
    }
    for row, request in enumerate(shoppers.requests):
        if request.candidates is not None:
            met["candidate"][row] = catalogue.mask(request.candidates)
    return met


def eligible(market: Market, shoppers: Shoppers) -> Array:
    allowed: Array = reduce(np.logical_and, rules(market, shoppers).values(), market.is_present)
    return allowed


@dataclass(frozen=True)
class Shortlist:
    """(requests, places). A place is not real where a request has too few restaurants to fill it."""

    restaurant: Array
    is_real: Array
    goes_last: Array  # Of unknown diet, for a veg user.

    def of(self, by_restaurant: Array) -> Array:
        return along(by_restaurant, self.restaurant)

    def best_first(self, scores: Array) -> Array:
        """Places in the order of a feed."""
        return np.lexsort((self.restaurant, -scores, self.goes_last, ~self.is_real))


def shortlist(
    market: Market, shoppers: Shoppers, allowed: Array, size: int = SHORTLIST, required: Array | None = None
) -> Shortlist:
    """The likeliest restaurants by a rough score that is cheap enough for a whole city."""
    cell = shoppers.area, shoppers.meal
    rough = market.logs["share"][cell]
    rough += market.variety
    # Swap the distance from the area's centre for the distance from the user. In place, since a city may be large.
    nearer = shoppers.km + 0.1
    np.log(nearer, out=nearer)
    nearer *= -1.5
    nearer -= market.logs["closeness"][cell]
    nearer[np.isnan(nearer)] = -1.5 * np.log(UNKNOWN_KM)
    nearer[np.isnan(shoppers.point[:, 0])] = 0
    rough += nearer
    if shoppers.any_favourites or shoppers.any_signals:
        alike = (shoppers.opened @ market.catalogue.taste) @ market.catalogue.taste.T
        rough += 1.5 * (shoppers.favourite + shoppers.searched + alike) + 10 * shoppers.opened - shoppers.skipped
    rows, places = shoppers.has_past.nonzero()
    rough[rows, shoppers.past[rows, places]] += 6
    if required is not None:
        rough[required] += _FIRST
    goes_last = shoppers.is_veg[:, None] & market.catalogue.has_unknown_diet
    rough[goes_last] -= _FIRST / 2
    rough[~allowed] = -np.inf

    size = min(size, rough.shape[1])
    best = (-rough).argpartition(size - 1, axis=1)[:, :size].copy()
    best.sort(axis=1)
    return Shortlist(best, along(allowed, best), along(goes_last, best))
