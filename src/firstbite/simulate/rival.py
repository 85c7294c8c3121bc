"""The rival: a strong model refitted each night, as a team might write in place of firstbite."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from firstbite.simulate.loop import ClosedLoop, Shown
from firstbite.simulate.rival_features import Array, CityRecord, Requests
from firstbite.simulate.rival_model import RivalModel
from firstbite.simulate.story import CUISINES, LAUNCH, STARTER_LISTS
from firstbite.simulate.visits import Logs, Visits
from firstbite.simulate.world import World
from firstbite.simulate.yardsticks import OldFeed, show_best


class Rival:
    """Its model gets listings, profiles, requests and logs, and never a hidden value."""

    def __init__(self, world: World, older: Sequence[World], seed: int) -> None:
        cities = [
            CityRecord(each_world.restaurants, each_world.profiles(each_world.last_day), [*CUISINES], STARTER_LISTS)
            for each_world in (world, *older)
        ]
        self._city, self._model = cities[0], RivalModel(cities, seed)
        self._older = [
            ClosedLoop(older_world, _WatchedOldFeed(older_world, city, self._model))
            for older_world, city in zip(older, cities[1:], strict=True)
        ]
        for day in pd.date_range(world.first_day, LAUNCH - timedelta(1)):
            for loop in self._older:
                loop.live(day.date())
        for _ in range(3):  # The first fit has no weights to start from.
            self._model.refit()

    def show(self, visits: Visits, is_here: Array) -> Shown:
        self._requests = _requests(visits, is_here)
        return show_best(visits, self._model.scores(self._city, self._requests), is_here)

    def learn(self, day: date, logs: Logs) -> None:
        self._model.observe(self._city, self._requests, logs)
        for loop in self._older:
            loop.live(day)
        self._model.refit()


class _WatchedOldFeed(OldFeed):
    """An older city stays on the old feed, and the model learns from its logs."""

    def __init__(self, world: World, city: CityRecord, model: RivalModel) -> None:
        super().__init__(world)
        self._city, self._model = city, model

    def show(self, visits: Visits, is_here: Array) -> Shown:
        self._requests = _requests(visits, is_here)
        return super().show(visits, is_here)

    def learn(self, day: date, logs: Logs) -> None:
        super().learn(day, logs)
        self._model.observe(self._city, self._requests, logs)


def _requests(visits: Visits, is_here: Array) -> Requests:
    """Those who have left ask for nothing. What is allowed follows from the listings and the request."""
    taps = visits.actions[is_here[visits.actions.index]]
    return Requests(visits.day, visits.rows.assign(at=visits.at), taps, np.asarray(visits.available & is_here[:, None]))
