"""All that the scorers get to know about a batch of requests. It is small, so training keeps it for every example."""

from dataclasses import dataclass

import numpy as np

from firstbite.features.arrays import Array, along
from firstbite.features.market import Market
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import Shortlist

# Only what people declare is used. Nothing is guessed from a name, a place or a phone.
DECLARED = ("gender=female", "gender=male", "diet=veg", "diet=non_veg", "age=0", "age=1", "age=2", "age=3")
SIGNALS = ("favourite", "opened", "searched", "skipped", "ordered")
_OPENS = 5


@dataclass(frozen=True)
class Evidence:
    picks: Shortlist
    hour: Array
    meal: Array
    declared: Array  # (requests, DECLARED)
    signals: Array  # (requests, cuisines, SIGNALS)
    touched: Array  # (requests, n): the restaurants that the user has ordered from or opened,
    touch_weight: Array  # and how much each says about them now. Padding has weight 0.
    order_count: Array
    signal_count: Array
    has_favourites: Array

    @property
    def amount(self) -> Array:
        """How much is known about each user, counted in orders. Onboarding and each tap count as one."""
        return np.asarray(self.order_count + self.has_favourites + self.signal_count)


def gather_evidence(market: Market, shoppers: Shoppers, picks: Shortlist) -> Evidence:
    serves, count = market.catalogue.serves, len(shoppers)
    past, recency = shoppers.past_or_first, shoppers.recency.astype("f")
    signals = np.zeros((count, serves.shape[1], len(SIGNALS)), np.float32)
    signals[..., 4] = (recency[:, None] @ market.catalogue.taste[past])[:, 0]
    if shoppers.any_favourites:
        signals[..., 0] = _by_cuisine(shoppers.favourite, market)
    if shoppers.any_signals:
        signals[..., 1] = shoppers.opened @ market.catalogue.taste
        signals[..., 2], signals[..., 3] = _by_cuisine(shoppers.searched, market), _by_cuisine(shoppers.skipped, market)
        opened = (-shoppers.opened).argpartition(min(_OPENS, len(serves)) - 1, axis=1)[:, :_OPENS]
        past = np.concatenate([opened, past], 1)
        recency = np.concatenate([along(shoppers.opened, opened) / 2, recency], 1)
    return Evidence(
        picks=picks,
        hour=shoppers.hour,
        meal=shoppers.meal,
        declared=np.array([[cohort in own for cohort in DECLARED] for own in shoppers.cohorts], np.float32),
        signals=np.log1p(signals),
        touched=past,
        touch_weight=recency,
        order_count=shoppers.order_count,
        signal_count=shoppers.signal_count,
        has_favourites=shoppers.has_favourites,
    )


def _by_cuisine(by_restaurant: Array, market: Market) -> Array:
    """The mean over each cuisine's restaurants."""
    return np.asarray(by_restaurant @ market.catalogue.serves / (market.catalogue.cuisine_sizes + 1e-9))
