"""All that the scorers get to know about a batch of requests. It is small, so training keeps it for every example."""

from dataclasses import dataclass

import numpy as np

from firstbite.features.arrays import Array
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
    past, recency = shoppers.past.clip(0), (shoppers.has_past * 0.9 ** np.arange(shoppers.past.shape[1])).astype("f")
    signals = np.zeros((count, serves.shape[1], len(SIGNALS)), np.float32)
    signals[..., 4] = (recency[:, None] @ market.catalogue.taste[past])[:, 0]
    if shoppers.has_favourites.any():
        signals[..., 0] = _by_cuisine(shoppers.favourite, serves)
    if shoppers.signal_count.any():
        signals[..., 1] = shoppers.opened @ market.catalogue.taste
        signals[..., 2], signals[..., 3] = _by_cuisine(shoppers.searched, serves), _by_cuisine(shoppers.skipped, serves)
        opened = np.argpartition(-shoppers.opened, min(_OPENS, len(serves)) - 1, axis=1)[:, :_OPENS]
        past = np.hstack([opened, past])
        recency = np.hstack([np.take_along_axis(shoppers.opened, opened, 1) / 2, recency])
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


def _by_cuisine(by_restaurant: Array, serves: Array) -> Array:
    """The mean over each cuisine's restaurants."""
    return np.asarray(by_restaurant @ serves / (serves.sum(0) + 1e-9))
