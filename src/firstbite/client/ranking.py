"""Scores a city's restaurants for one request."""

import numpy as np

from firstbite.client.release import Release, Treatment
from firstbite.explore.ranking import Ranking
from firstbite.explore.starters import STARTER_FROM
from firstbite.features.arrays import Array
from firstbite.features.chains import NO_CHAIN
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import shortlist, with_personal

_MARGIN = 0.01


def rank(release: Release, treatment: Treatment, batch: RequestBatch, allowed: Array) -> Ranking:
    """For a batch of one. The result does not depend on the shelf, the page or the feed's length."""
    market, starters, model = release.market, release.starters, release.model
    area, meal, day = batch.area[0], batch.meal[0], batch.local_times[0].date()
    named = starters.named(area, meal, day, allowed) if treatment.starter_lists else None
    for_anybody = model.rough_for_anybody(batch)
    rough = with_personal(for_anybody.copy(), market, batch)
    picks = shortlist(market, batch, allowed[None], rough, None if named is None else named[None] > 0)
    is_real, tier, chain = picks.is_real[0], release.tiers[int(batch.is_veg[0])], market.catalogue.chain
    at, is_starter = picks.restaurant[0, is_real], np.zeros(len(tier), bool)
    if not len(at):
        return Ranking(rough[0], allowed, tier, chain, is_starter)

    scored = model.score(batch, picks, treatment.ranking)
    exact = scored.scores[0, is_real]
    # Past the shortlist, the rough scores go on from where the ranker's end, and keep their order.
    scores = rough[0].astype(float)
    scores += (exact.sum() - scores[at].sum()) / len(at)
    np.minimum(scores, exact.min() - _MARGIN + 1e-4 * (scores - scores.max()), out=scores)
    if named is not None:
        lifts = starters.lifts(area, meal, named, at, lambda: scored.general()[0, is_real])
        exact, is_starter[at] = exact + lifts, lifts > STARTER_FROM
    scores[at] = exact
    if not treatment.starter_lists:
        scores -= market.stats["hearsay"]
    if treatment.ranking != "popular" and batch.any_signals and (is_match := batch.asked_for[0] & allowed).any():
        # Somebody who has searched is unlikely to order anything else.
        lead = scores[allowed & ~is_match].max(initial=-np.inf) - scores[is_match].min()
        scores[~is_match] -= max(0, lead + _MARGIN)
        for wanted in market.catalogue.chains_named(batch.requests[0].recent_searches[-1]):
            chain = np.where(chain == wanted, NO_CHAIN, chain)

    scores += np.log(market.order_rate) - log_total(scores[at])
    log_affinity = rough[0] - for_anybody[0]
    log_affinity[at] = scored.personal_part[0, is_real]
    log_affinity[batch.past[0, batch.has_past[0]]] = 0  # The night allows for repeat orders by itself.
    return Ranking(scores, allowed, tier, chain, is_starter, log_affinity)


def log_total(scores: Array) -> float:
    """Returns the log of the sum of the chances whose logs are given."""
    best = scores.max()
    return float(best + np.log(np.exp(scores - best).sum()))
