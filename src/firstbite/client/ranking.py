"""One request's restaurants on merit: a score for each, and the order that follows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from firstbite.client.release import Release, Treatment
from firstbite.explore.starters import STARTER_FROM
from firstbite.features.arrays import Array
from firstbite.features.chains import NO_CHAIN
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import shortlist, tiers

_MARGIN = 0.01


@dataclass(frozen=True)
class Ranking:
    """Arrays are over the city's restaurants."""

    scores: Array  # The log of the chance of an order.
    allowed: Array
    tier: Array
    chain: Array
    is_starter: Array
    shortlisted: Array  # Best first.

    def __iter__(self) -> Iterator[int]:
        """Every allowed restaurant, best first. A feed seldom goes past the shortlist, so the rest are sorted late."""
        yield from self.shortlisted.tolist()
        is_left = self.allowed.copy()
        is_left[self.shortlisted] = False
        rest = is_left.nonzero()[0]
        yield from rest[np.lexsort((-self.scores[rest], self.tier[rest]))].tolist()


def rank(release: Release, treatment: Treatment, shoppers: Shoppers, allowed: Array) -> Ranking:
    """For a batch of one. The result does not depend on how long the feed is."""
    market, starters, model = release.market, release.starters, release.model
    area, meal, day = shoppers.area[0], shoppers.meal[0], shoppers.local_times[0].date()
    named = starters.named(area, meal, day, allowed[0]) if treatment.starter_lists else None
    rough = model.rough_scores(shoppers)
    picks = shortlist(market, shoppers, allowed, rough, None if named is None else named[None] > 0)
    is_real, tier, chain = picks.is_real[0], tiers(market, shoppers.is_veg)[0], market.catalogue.chain
    at, is_starter = picks.restaurant[0, is_real], np.zeros(len(tier), bool)
    if not len(at):
        return Ranking(rough[0], allowed[0], tier, chain, is_starter, at)

    scored = model.score(shoppers, picks, treatment.ranking)
    own = scored.scores[0, is_real]
    # Past the shortlist, the rough scores go on from where the ranker's end.
    scores = np.minimum(rough[0] + (own.sum() - rough[0, at].sum()) / len(at), own.min() - _MARGIN)
    if named is not None:
        lifts = starters.lifts(area, meal, named, at, scored.general()[0, is_real])
        own, is_starter[at] = own + lifts, lifts > STARTER_FROM
    scores[at] = own
    if not treatment.starter_lists:
        scores -= market.stats["hearsay"]
    if (
        treatment.ranking != "popular"
        and shoppers.any_signals
        and (is_match := shoppers.asked_for[0] & allowed[0]).any()
    ):
        # Somebody who has searched is unlikely to order anything else.
        scores[~is_match] -= max(
            0, scores[allowed[0] & ~is_match].max(initial=-np.inf) - scores[is_match].min() + _MARGIN
        )
        for wanted in market.catalogue.chains_named(shoppers.requests[0].recent_searches[-1]):
            chain = np.where(chain == wanted, NO_CHAIN, chain)

    own = scores[at]
    scores += np.log(market.order_rate) - own.max() - np.log(np.exp(own - own.max()).sum())
    return Ranking(scores, allowed[0], tier, chain, is_starter, at[np.lexsort((-own, tier[at]))])
