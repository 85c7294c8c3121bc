"""Fills a feed's exploration slots, after every filter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstbite.explore.draw import POSITIONS, Dice, pick, roll, slot_count, slot_places
from firstbite.features.arrays import Array, filled
from firstbite.features.evidence import Evidence
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import UNKNOWN_KM
from firstbite.scorers.model import CityModel
from firstbite.store.formats import City, Newcomer

MAX_CANDIDATES = 1_000  # Of the random slot. They are logged with it, so a huge city's are sampled down.
_TASTE = np.array([1.5, 1.5, 2, -2, 1], np.float32)  # In the order of evidence.SIGNALS.
_MOST_TILT = 2.5  # In log odds, so that context never overrules the weights altogether.


@dataclass(frozen=True)
class Slot:
    place: int
    restaurant: int
    source: str
    propensity: float
    candidates: Array | None = None


class Explorer:
    def __init__(self, city: City, newcomers: Sequence[Newcomer], model: CityModel) -> None:
        self._city, self._market, self._rhythm = city, model.market, model.scorers.rhythm
        catalogue = model.market.catalogue
        self.newcomers = {one.restaurant_id: one for one in newcomers}
        self._weight = np.zeros(len(catalogue))
        self._weight[[catalogue.index[one] for one in self.newcomers]] = [one.weight for one in newcomers]
        self._is_paused = catalogue.mask(one.restaurant_id for one in newcomers if one.state == "paused")

    def slots(self, shoppers: Shoppers, evidence: Evidence | None, allowed: Array, ranked: Array) -> list[Slot]:
        """For a batch of one. `ranked` is its feed on merit, at least ten long where that many are allowed.

        With no evidence the weights are taken as published, which is the draw that vectors/ pins for other languages.
        """
        request, plan = shoppers.requests[0], self._city.exploration
        dice = roll(request.request_id, request.user_id)
        count = slot_count(self._city.exploration_share(shoppers.local_times[0].date()), dice.slots)
        if not count:
            return []
        # The same die as the count's, so the random slot takes an exploration slot's place and adds none to the share.
        is_random = dice.slots < plan.random_share
        if shoppers.is_veg[0]:
            allowed = allowed & ~self._market.catalogue.has_unknown_diet
        length, open_to = np.count_nonzero(allowed), allowed & ~self._is_paused

        is_in_pool = open_to & (self._weight > 0)
        is_in_pool[ranked[: POSITIONS - count]] = False  # They are shown anyway.
        pool = is_in_pool.nonzero()[0]
        explored = min(count - is_random, len(pool))
        places = slot_places(explored + is_random, dice.positions)
        random_place = places.pop(int(dice.random_slot * len(places))) if is_random else None
        slots = []
        if explored:
            tilt = self._tilt(shoppers, evidence, pool) if evidence else 1
            hits, chances = pick(self._weight[pool] * tilt, explored, dice)
            logged = pool if plan.log_candidates and len(pool) <= MAX_CANDIDATES else None
            slots = [
                Slot(at, int(pool[hit]), "explore", float(chance), logged)
                for at, hit, chance in zip(places, hits, chances, strict=True)
            ]
        if random_place is not None:
            open_to[[*ranked[:1], *(slot.restaurant for slot in slots)]] = False
            slots += _random_slot(random_place, np.flatnonzero(open_to), dice)
        return sorted((slot for slot in slots if slot.place < length), key=lambda slot: slot.place)

    def _tilt(self, shoppers: Shoppers, evidence: Evidence, pool: Array) -> Array:
        """How well each fits this request's meal, tastes and place. How good it is lies in its weight."""
        market = self._market
        taste = market.catalogue.taste[pool] @ (evidence.signals[0] @ _TASTE)
        meal = market.logs["meal_lift"][0, shoppers.meal[0], pool] + self._rhythm[pool, shoppers.hour[0]]
        km = filled(shoppers.km[0, pool], UNKNOWN_KM)
        return np.asarray(np.exp(np.minimum(np.maximum(taste + meal, -_MOST_TILT), _MOST_TILT)) / (1 + km / 2))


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
