"""All that the scorers get to know about a batch of requests. It is small, so training keeps it for every example."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist

# Only what people declare is used. Nothing is guessed from a name, a place or a phone.
DECLARED = ("gender=female", "gender=male", "diet=veg", "diet=non_veg", "age=0", "age=1", "age=2", "age=3")
SIGNALS = ("favourite", "opened", "searched", "skipped", "ordered")


@dataclass(frozen=True)
class Tastes:
    declared: Array  # (requests, DECLARED)
    signals: Array  # (requests, cuisines, SIGNALS)
    touched: Array  # (requests, n): the restaurants that the user has ordered from or opened,
    touch_weight: Array  # and how much each says about them now. Padding has weight 0.


@dataclass(frozen=True)
class Evidence:
    picks: Shortlist
    hour: Array
    order_count: Array
    signal_count: Array
    has_favourites: Array
    amount: Array
    _tastes: Tastes | Callable[[], Tastes]

    @cached_property
    def tastes(self) -> Tastes:
        """Only some models need them."""
        return self._tastes() if callable(self._tastes) else self._tastes

    def kept(self) -> Evidence:
        """With no hold on the requests, which take far more room."""
        return replace(self, _tastes=self.tastes)


def gather_evidence(market: Market, batch: RequestBatch, picks: Shortlist) -> Evidence:
    counts = batch.order_count, batch.signal_count, batch.has_favourites, batch.amount
    return Evidence(picks, batch.hour, *counts, partial(_tastes, market, batch))


def _tastes(market: Market, batch: RequestBatch) -> Tastes:
    taste, past, recency = market.catalogue.taste, batch.past_or_first, batch.recency
    signals = np.zeros((len(batch), taste.shape[1], len(SIGNALS)), np.float32)
    signals[..., 4] = (recency[:, None] @ taste[past])[:, 0]
    if batch.any_favourites:
        signals[..., 0] = _by_cuisine(batch.favourite, market)
    if batch.any_signals:
        signals[..., 1] = (batch.open_weight[:, None] @ taste[batch.opens])[:, 0]
        signals[..., 2], signals[..., 3] = _by_cuisine(batch.searched, market), _by_cuisine(batch.skipped, market)
        past = np.concatenate([batch.opens, past], 1)
        recency = np.concatenate([batch.open_weight / 2, recency], 1)
    declared = np.array([[cohort in cohorts for cohort in DECLARED] for cohorts in batch.cohorts], np.float32)
    return Tastes(declared, np.log1p(signals), past, recency)


def _by_cuisine(by_restaurant: Array, market: Market) -> Array:
    """The mean over each cuisine's restaurants."""
    return np.asarray(by_restaurant @ market.catalogue.serves / (market.catalogue.cuisine_sizes + 1e-9))
