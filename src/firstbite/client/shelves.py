"""Says which restaurants each shelf holds, and in what order. All start from the request's one ranking."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firstbite.client.ranking import log_total
from firstbite.client.release import Release
from firstbite.explore.ranking import Ranking
from firstbite.features.arrays import Array
from firstbite.features.chains import NO_CHAIN
from firstbite.features.request import Shelf
from firstbite.features.request_batch import RequestBatch

# On the similar shelf, likeness counts for much more than the person's own taste or the price.
_LIKENESS, _TASTE, _PRICE_GAP = 3.0, 0.3, 0.5


def _feed(release: Release, batch: RequestBatch, ranking: Ranking) -> Ranking:
    return ranking


def _order_again(release: Release, batch: RequestBatch, ranking: Ranking) -> Ranking:
    """Where an order of the user's went well, unless they rated their latest there 2 or less."""
    past, is_liked = batch.past[0], np.zeros(len(ranking.allowed), bool)
    is_liked[past[batch.has_past[0]]] = True
    restaurants, latest = np.unique(past, return_index=True)
    is_liked[restaurants[(restaurants >= 0) & (batch.let_down[0, latest] == 1)]] = False
    return _shelf(ranking, is_liked)


def _new_here(release: Release, batch: RequestBatch, ranking: Ranking) -> Ranking:
    """The new restaurants, apart from those whose exploration is paused for poor service."""
    is_new = release.new_until > batch.at[0]
    return _shelf(ranking, is_new & ~release.treatment(batch).explorer.is_paused)


def _popular(release: Release, batch: RequestBatch, ranking: Ranking) -> Ranking:
    """What sells in the area at this meal, whoever is asking."""
    scores = release.model.market.logs["share"][batch.area[0], batch.meal[0]].astype(float)
    scores += release.model.scorers.log_shift + release.market.variety
    if ranking.allowed.any():
        scores += np.log(release.market.order_rate) - log_total(scores[ranking.allowed])
    shelf = _shelf(ranking, ranking.allowed)
    return replace(shelf, scores=scores, chain=release.market.catalogue.chain, log_affinity=None)


def _similar(release: Release, batch: RequestBatch, ranking: Ranking) -> Ranking:
    """What shares a cuisine, customers or viewers with one restaurant, apart from its own chain."""
    market, catalogue = release.market, release.market.catalogue
    if (subject := catalogue.index.get(batch.requests[0].similar_to or "")) is None:
        return _shelf(ranking, np.zeros(len(catalogue), bool))
    others = np.arange(len(catalogue))
    likeness = (catalogue.taste @ catalogue.taste[subject]).astype(float)
    for pairs in market.co_orders, market.co_opens:
        likeness += pairs.get(np.array(subject), others)
    is_branch = (catalogue.chain == catalogue.chain[subject]) & (catalogue.chain != NO_CHAIN)
    shelf = _shelf(ranking, (likeness > 0) & ~is_branch & (others != subject))
    if not shelf.allowed.any():
        return shelf
    price_gap = np.abs(catalogue.price - catalogue.price[subject])
    scores = _LIKENESS * np.log(likeness + 1e-9) + _TASTE * ranking.scores - _PRICE_GAP * price_gap
    # The shelf keeps its restaurants' whole chance of an order, and shares it out anew.
    return replace(shelf, scores=scores + log_total(ranking.scores[shelf.allowed]) - log_total(scores[shelf.allowed]))


def _shelf(ranking: Ranking, is_member: Array) -> Ranking:
    """Only the feed counts as showing the starter lists."""
    return replace(ranking, allowed=ranking.allowed & is_member, is_starter=np.zeros_like(is_member))


SHELVES: dict[Shelf, Callable[[Release, RequestBatch, Ranking], Ranking]] = {
    "feed": _feed,
    "order_again": _order_again,
    "new_here": _new_here,
    "popular": _popular,
    "similar": _similar,
}
