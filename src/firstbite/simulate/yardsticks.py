"""The two feeds that need no pipeline: the old one that firstbite replaces, and an oracle that nothing can beat."""

from datetime import date

import numpy as np
import pandas as pd
from scipy import sparse

from firstbite.features.arrays import Array
from firstbite.simulate.loop import Shown
from firstbite.simulate.visits import NO_CARD, Logs, Visits
from firstbite.simulate.world import World

_BEFORE_BIG_NAMES = 1e3


class OldFeed:
    """Item-to-item collaborative filtering on the town's orders, refitted each night. Big names fill the rest."""

    def __init__(self, world: World) -> None:
        self._users, self._restaurants = pd.Index(world.users.user_id), pd.Index(world.ids)
        self._has_ordered = np.zeros((len(self._users), len(self._restaurants)), bool)
        self._likeness = np.zeros((len(self._restaurants),) * 2)

    def show(self, visits: Visits, is_here: Array) -> Shown:
        alike = sparse.csr_array(self._has_ordered[visits.people]) @ self._likeness
        return show_best(visits, np.where(alike > 0, _BEFORE_BIG_NAMES + alike, visits.renown), is_here)

    def learn(self, day: date, logs: Logs) -> None:
        orders = logs["orders"]
        who, where = self._users.get_indexer(orders.user_id), self._restaurants.get_indexer(orders.restaurant_id)
        self._has_ordered[who, where] = True
        history = sparse.csr_array(self._has_ordered[self._has_ordered.any(1)], dtype=float)
        shared = (history.T @ history).toarray()
        size = np.sqrt(shared.diagonal().clip(1))
        self._likeness = shared / np.outer(size, size)


class Oracle:
    """Reads every hidden value, down to the mood of the visit, and never explores."""

    def show(self, visits: Visits, is_here: Array) -> Shown:
        return show_best(visits, visits.liking, is_here)

    def learn(self, day: date, logs: Logs) -> None:
        """It has nothing to learn."""


def show_best(visits: Visits, scores: Array, is_here: Array) -> Shown:
    cards = np.where(is_here[:, None], visits.best(scores), NO_CARD)
    return Shown(cards, visits.impressions(cards))
