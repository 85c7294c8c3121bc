"""Forecasts each new restaurant's views, by serving made-up visitors from the launch's own release."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np

from firstbite.client.feed import Screen, lay_out
from firstbite.client.release import Release
from firstbite.explore.policy import floor_weights, views_owed
from firstbite.features.arrays import Array
from firstbite.features.request import Request
from firstbite.launch.habits import Habits

_FEWEST_VISITORS, _MOST_VISITORS, _VISITORS_A_RESTAURANT = 140, 1_500, 4
_FAVOURITES = 10
_MOST_VISITS = 10**7  # A day.


class Forecast:
    def __init__(self, release: Release, first_day: date, habits: Habits) -> None:
        catalogue, self._plan = release.market.catalogue, release.manifest.city.exploration
        on_merit, explored = np.zeros((2, len(catalogue)))
        self._daily_slots = np.zeros(self._plan.floor_days)  # The exploration cards that one visitor sees.
        visitors = min(_MOST_VISITORS, max(_FEWEST_VISITORS, _VISITORS_A_RESTAURANT * len(catalogue)))
        learned = _learned_appeal(release)
        for request in _visitors(release, first_day, habits, visitors):
            screen = Screen(release, request)
            ranking = screen.ranking("feed")
            ranking = replace(ranking, scores=ranking.scores + learned[(request.at.date() - first_day).days])
            cards = lay_out(ranking, screen.treatment.explorer.slots(screen.batch, ranking))
            for seen, (restaurant, slot) in zip(habits.depth, cards, strict=False):
                (explored if slot else on_merit)[restaurant] += seen
        shares = np.array([release.manifest.city.exploration_share(first_day + timedelta(n)) for n in self._ages])
        if shares.any():
            self._daily_slots = explored.sum() / visitors * shares / shares.mean()
        is_new = catalogue.mask(release.explorer.newcomers)
        self._on_merit = on_merit[is_new] / visitors
        self._can_explore = ~catalogue.has_unreadable_hours[is_new]
        # Half a card each, since so few visitors miss most of a huge city's restaurants.
        draws = (explored[is_new] + 0.5) * self._can_explore
        self._drawn = draws / max(draws.sum(), 1)

    @property
    def _ages(self) -> range:
        return range(self._plan.floor_days)

    def views(self, daily_visits: float) -> Array:
        """Returns each new restaurant's views by the floor's last day. The floor is paced as each night paces it."""
        views = np.zeros(len(self._on_merit))
        for age in self._ages:
            slots = daily_visits * self._daily_slots[age]
            # The eve has no traffic to pace the floor by.
            owed = views_owed(self._plan, views, np.array(age)) * self._can_explore * (age > 0)
            floor = floor_weights(owed, slots)
            views += daily_visits * self._on_merit + slots * (floor + (1 - floor.sum()) * self._drawn)
        return views

    def coverage(self, daily_visits: float) -> float:
        """Returns the share of new restaurants that reach the floor."""
        return float(np.mean(self.views(daily_visits) >= self._plan.floor_views))

    def visits_needed(self, coverage: float) -> int | None:
        """Returns the daily visits, to two figures, with which this share reaches the floor. None if no number does."""
        tried = (int(float(f"{visits:.2g}")) for visits in np.geomspace(10, _MOST_VISITS, 280))
        return next((visits for visits in tried if self.coverage(visits) >= coverage), None)


def _learned_appeal(release: Release) -> Array:
    """Returns, by day and restaurant, a made-up change in score that stands for what the orders will teach.

    The eve's feeds share the views evenly, since nothing is known, but within days the best sellers take most of them.
    So each score takes a random walk, which ends with the spread that the posterior gives that restaurant's appeal.
    """
    days, spread = release.manifest.city.exploration.floor_days, release.market.stats["spread"]
    steps = np.random.default_rng(1).normal(0, 1 / np.sqrt(max(1, days - 1)), (days, len(spread)))
    steps[0] = 0
    return np.asarray(steps.cumsum(0) * spread)


def _visitors(release: Release, first_day: date, habits: Habits, count: int) -> Iterator[Request]:
    """They live where the restaurants are, and come at the hours and give the answers of the older cities' users."""
    catalogue, random = release.market.catalogue, np.random.default_rng(0)
    answers = habits.answers or [{"diet": None, "favourite_cuisines": None, "users": 1}]
    users = np.array([row["users"] for row in answers])
    for n in range(count):
        home, given = (
            catalogue.restaurants[int(random.integers(len(catalogue)))],
            random.choice(len(users), p=users / users.sum()),
        )
        day = first_day + timedelta(n % catalogue.city.exploration.floor_days)
        yield Request(
            request_id=f"forecast-{n}",
            city=catalogue.city.name,
            at=datetime.combine(day, time(random.choice(24, p=habits.hours), random.integers(60)), catalogue.zone),
            area=home.area,
            lat=home.lat,
            lon=home.lon,
            diet=answers[given]["diet"],
            favourite_cuisines=re.findall("[^,]+", answers[given]["favourite_cuisines"] or "")[:_FAVOURITES],
        )
