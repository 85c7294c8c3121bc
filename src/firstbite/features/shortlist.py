"""Who may be shown at all, and which of them are worth the ranker's time."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from firstbite.features.arrays import Array, along, filled
from firstbite.features.distance import AREA_KM, BAND_PULL, UNKNOWN_KM, band
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch

SHORTLIST = 40
_FIRST = 100  # Larger than any difference in score.


def rules(market: Market, batch: RequestBatch) -> dict[str, Array]:
    """Each rule as (requests, restaurants), true where it is met. Every path to a feed passes through here."""
    catalogue, at = market.catalogue, batch.at[:, None]
    met = {
        "listed": catalogue.listed_at <= at,
        "trading": catalogue.closed_at > at,
        "open": catalogue.is_open(batch.minute_of_week),
        # An unknown distance is NaN, and so is never beyond the range.
        "in_range": ~(batch.km > market.range_km),
        "diet": ~(batch.is_veg[:, None] & catalogue.is_non_veg),
        "candidate": np.ones((len(batch), len(catalogue)), bool),
    }
    for row, request in enumerate(batch.requests):
        if request.candidates is not None:
            met["candidate"][row] = catalogue.mask(request.candidates)
    return met


def eligible(market: Market, batch: RequestBatch) -> Array:
    allowed: Array = reduce(np.logical_and, rules(market, batch).values(), market.is_present)
    return allowed


def tiers(market: Market, is_veg: Array) -> Array:
    """(requests, restaurants). A higher tier comes after all of a lower: it may be shut, or unfit for a vegetarian."""
    catalogue = market.catalogue
    return np.asarray(np.int8(2) * (is_veg[:, None] & catalogue.has_unknown_diet) + catalogue.has_unreadable_hours)


@dataclass(frozen=True)
class Shortlist:
    """(requests, places). A place is not real where a request has too few restaurants to fill it."""

    restaurant: Array
    is_real: Array
    tier: Array

    def of(self, by_restaurant: Array) -> Array:
        return along(by_restaurant, self.restaurant)

    def best_first(self, scores: Array) -> Array:
        """Places in the order of a feed."""
        return np.lexsort((self.restaurant, -scores, self.tier, ~self.is_real))


def rough_scores(market: Market, batch: RequestBatch) -> Array:
    """(requests, restaurants): a score that is cheap enough for a whole city."""
    return with_personal(rough_for_anybody(market, batch), market, batch)


def rough_for_anybody(market: Market, batch: RequestBatch) -> Array:
    cell = batch.area, batch.meal
    rough: Array = market.logs["share"][cell]
    rough += market.variety
    rough += market.rhythm[batch.hour]
    if (pinned := batch.is_pinpointed.nonzero()[0]).size:
        # Swap the distance from the area for the distance from the user.
        bands = band(filled(batch.km[pinned], UNKNOWN_KM) + AREA_KM / 20)
        rough[pinned] += (BAND_PULL + market.usual_reach).take(bands) - market.logs["closeness"][cell][pinned]
    return rough


def with_personal(rough: Array, market: Market, batch: RequestBatch) -> Array:
    """Adds each person's favourites, taps and orders to the scores, in place, since a city may be large."""
    taste = market.catalogue.taste
    if batch.any_favourites:
        rough += batch.favourite
    if batch.any_signals:
        rough += batch.searched + 6 * np.minimum(batch.opened, 1) - batch.skipped
    rows = np.arange(len(rough))[:, None, None]
    if batch.any_opens:
        weight = batch.open_weight / (batch.open_weight.sum(1, keepdims=True) + 1e-9)
        rough += 2 * (weight[:, None] @ taste[batch.opens])[:, 0] @ taste.T
        together = market.co_opens.closeness[batch.opens] * weight[..., None]
        np.add.at(rough, (rows, market.co_opens.closest[batch.opens]), 0.7 * np.log1p(100 * together))
    if batch.any_orders:
        # The padding of a history writes to the first restaurant, and must not undo a real order there.
        users, places = (batch.past >= 0).nonzero()
        rough[users, batch.past[users, places]] += np.where(batch.has_past[users, places], 6, 0)
    return rough


def shortlist(
    market: Market, batch: RequestBatch, allowed: Array, rough: Array, required: Array | None = None
) -> Shortlist:
    """The likeliest restaurants by their rough scores. Those that were searched for come before the others."""
    tier = tiers(market, batch.is_veg)
    order = np.where(allowed, np.float32(4 * _FIRST) * tier - rough, np.inf)
    if batch.any_signals:
        order -= np.float32(_FIRST) * batch.asked_for
    if required is not None:
        order -= np.float32(2 * _FIRST) * required
    size = min(SHORTLIST, order.shape[1])
    best = order.argpartition(size - 1, axis=1)[:, :size].copy()
    best.sort(axis=1)
    return Shortlist(best, along(allowed, best), along(tier, best))
