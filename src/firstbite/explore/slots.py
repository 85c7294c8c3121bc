"""Fills a feed's exploration slots, after every filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from firstbite.explore.draw import POSITIONS, Dice, pick, roll, slot_count, slot_places
from firstbite.explore.policy import LEAST_WEIGHT, chances_of_best_draw
from firstbite.explore.ranking import Ranking
from firstbite.features.arrays import Array
from firstbite.features.chains import MOST_BRANCHES, NO_CHAIN
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch
from firstbite.store.formats import City, Newcomer

MAX_CANDIDATES = 1_000  # Of the random slot. They are logged with it, so a huge city's are sampled down.
_FIRST_ORDER_WORTH = 4.0  # In log odds. A slot seeks a restaurant's first customer before another's next.
_MOST_TILT = 2.5  # In log odds, so that context never overrules published weights altogether.


@dataclass(frozen=True)
class Slot:
    place: int
    restaurant: int
    source: str
    propensity: float
    candidates: Array | None = None


class Explorer:
    def __init__(self, city: City, newcomers: Sequence[Newcomer], market: Market) -> None:
        self._city, self._market = city, market
        catalogue = market.catalogue
        self.newcomers = {newcomer.restaurant_id: newcomer for newcomer in newcomers}
        self._weight, self._owed = np.zeros((2, len(catalogue)))
        at = [catalogue.index[restaurant_id] for restaurant_id in self.newcomers]
        self._weight[at], self._owed[at] = (
            [newcomer.weight for newcomer in newcomers],
            [newcomer.floor_weight for newcomer in newcomers],
        )
        self._floor_share = float(self._owed.sum())
        self.is_paused = catalogue.mask(newcomer.restaurant_id for newcomer in newcomers if newcomer.state == "paused")
        self._worth = _FIRST_ORDER_WORTH * (market.stats["customers"] == 0)
        self._spread = market.stats["spread"] / np.sqrt(city.exploration.sharpness)

    def slots(self, batch: RequestBatch, ranking: Ranking, *, as_published: bool = False) -> list[Slot]:
        """For a batch of one. `as_published` leaves the weights untilted: the draw that vectors/ pins."""
        request, plan, shown = batch.requests[0], self._city.exploration, len(ranking.earlier)
        dice = roll(request.request_id, request.user_id, shown)
        count = slot_count(self._city.exploration_share(batch.local_times[0].date()), dice.slots)
        if not count or not (first := list(islice(ranking.cards(), max(1, POSITIONS - count - shown)))):
            return []
        # The same die as the count's, so the random slot takes an exploration slot's place and adds none to the share.
        is_random = dice.slots < plan.random_share
        allowed, shown_anyway = ranking.allowed & (ranking.tier == 0), first[: max(0, POSITIONS - count - shown)]
        length = shown + int(np.count_nonzero(allowed))
        leading_chains = [*ranking.earlier, *ranking.chain[shown_anyway].tolist()]
        open_to = _within_chains(allowed & ~self.is_paused, ranking.chain, leading_chains, count)

        is_in_pool = open_to & (self._weight > 0)
        is_in_pool[shown_anyway] = False
        pool = is_in_pool.nonzero()[0]
        explored = min(count - is_random, len(pool))
        places = slot_places(explored + is_random, plan.first_slot, length, dice.positions)
        random_place = places.pop(int(dice.random_slot * len(places))) if is_random else None
        slots = []
        if explored:
            weights = self._weight[pool] if as_published else self._weights(ranking.scores[pool], pool)
            hits, chances = pick(weights, explored, dice)
            logged = pool if plan.log_candidates and len(pool) <= MAX_CANDIDATES else None
            slots = [
                Slot(at, int(pool[hit]), "explore", float(chance), logged)
                for at, hit, chance in zip(places, hits, chances, strict=True)
            ]
        if random_place is not None:
            open_to[[*first[: not shown], *(slot.restaurant for slot in slots)]] = False
            slots += _random_slot(random_place, np.flatnonzero(open_to), dice)
        return sorted((slot for slot in slots if shown <= slot.place < length), key=lambda slot: slot.place)

    def _weights(self, scores: Array, pool: Array) -> Array:
        """The pool's weights for this request."""
        weights: Array = np.full(len(pool), LEAST_WEIGHT)
        if is_drawn := self._city.exploration.policy == "posterior":
            weights += (1 - self._floor_share) * chances_of_best_draw(scores + self._worth[pool], self._spread[pool])
        if not is_drawn or self._floor_share:
            # How well each fits this request's place, meal and tastes, however good it is.
            fit = scores - self._market.logs["appeal"][0, 0, pool]
            tilted = (self._owed if is_drawn else self._weight)[pool] * np.exp(
                (fit - fit.mean()).clip(-_MOST_TILT, _MOST_TILT)
            )
            weights += (self._floor_share if is_drawn else 1) * tilted / (tilted.sum() + 1e-30)
        return weights


def _within_chains(open_to: Array, chain: Array, leading: list[int], count: int) -> Array:
    """Leaves out what could make a branch too many, whichever the slots pick."""
    for leader in set(leading) - {NO_CHAIN}:
        if leading.count(leader) + count > MOST_BRANCHES:
            open_to &= chain != leader
    return open_to & (chain == NO_CHAIN) if count > MOST_BRANCHES else open_to


def _random_slot(place: int, candidates: Array, dice: Dice) -> list[Slot]:
    if len(candidates) > MAX_CANDIDATES:
        candidates = np.sort(
            np.random.default_rng(int(dice.random_slot * 2**53)).choice(candidates, MAX_CANDIDATES, False)
        )
    if not len(candidates):
        return []
    return [
        Slot(place, int(candidates[int(dice.random_pick * len(candidates))]), "random", 1 / len(candidates), candidates)
    ]
