"""A city's restaurants as arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.config import meal_by_hour
from firstbite.features.arrays import Array, filled, points, unit_rows
from firstbite.features.search import Search
from firstbite.store.formats import City, Restaurant
from firstbite.words import plain, stable_hash

_MAX_CUISINES = 256
_WEEK_MINUTES = 7 * 24 * 60
_NEXT_DOOR_KM = 0.3


class Catalogue:
    def __init__(self, city: City, restaurants: Sequence[Restaurant]) -> None:
        self.city, self.restaurants = city, restaurants
        self.zone = ZoneInfo(city.timezone)
        self.meals = {meal: place for place, meal in enumerate(city.meals)}
        self.meal_of_hour = np.array([self.meals[meal] for meal in meal_by_hour(city.meals)])
        self.ids = [one.restaurant_id for one in restaurants]
        self.index = {restaurant_id: place for place, restaurant_id in enumerate(self.ids)}
        self.search = Search(restaurants)

        self.point = points(self._numbers("lat"), self._numbers("lon"))
        self.range_km = filled(self._numbers("delivery_km"), np.inf)
        self.listed_at = np.array([one.listed_at.timestamp() for one in restaurants])
        self.closed_at = np.array([one.closed_at.timestamp() if one.closed_at else np.inf for one in restaurants])
        self.is_veg, self.is_non_veg, self.has_unknown_diet = (
            np.array([one.diet == diet for one in restaurants], bool) for diet in ("veg", "non_veg", None)
        )
        self._schedule, self._is_open = self._schedules()

        # Relative to the city, so that a model carries over to another currency and pace.
        self.price = _relative(self._numbers("price"))
        self.delivery_time = _relative(self._numbers("delivery_minutes"))
        self.neighbours = self._neighbours()

        tags = [{plain(cuisine) for cuisine in one.cuisines} for one in restaurants]
        counts = Counter(sorted(cuisine for own in tags for cuisine in own)).most_common(_MAX_CUISINES)
        self.cuisines = {cuisine: place for place, (cuisine, _) in enumerate(counts)}
        self.serves = np.zeros((len(self), max(1, len(counts))), np.float32)
        for place, own in enumerate(tags):
            self.serves[place, [self.cuisines[cuisine] for cuisine in own if cuisine in self.cuisines]] = 1
        self.cuisine_sizes = self.serves.sum(0)
        # A tag that nearly everyone has says little about taste.
        self.taste = unit_rows(self.serves * np.log1p(len(self) / (1 + self.cuisine_sizes)))

        self.turn = _turns(restaurants)

    def __len__(self) -> int:
        return len(self.ids)

    def mask(self, restaurant_ids: Iterable[str]) -> Array:
        chosen = np.zeros(len(self), bool)
        chosen[[self.index[one] for one in restaurant_ids if one in self.index]] = True
        return chosen

    def is_open(self, minute_of_week: Array) -> Array:
        """(requests, restaurants)"""
        return np.asarray(self._is_open[minute_of_week].take(self._schedule, axis=1))

    def open_share(self, part_of_hour: Array) -> Array:
        """(restaurants, parts): how much of each part of the day, such as a meal, a restaurant is open over a week."""
        part_of_minute = np.tile(np.repeat(part_of_hour, 60), 7)
        by_part = [self._is_open[part_of_minute == part].mean(0) for part in range(part_of_hour.max() + 1)]
        return np.asarray(np.stack(by_part, axis=1)[self._schedule])

    def about(self, text: str) -> Array:
        """How well each restaurant fits a cuisine or a typed search, from 0 to 1."""
        cuisine = self.cuisines.get(plain(text))
        return self.search.matches(text) if cuisine is None else self.serves[:, cuisine]

    def _numbers(self, field: str) -> Array:
        return np.array([getattr(one, field) for one in self.restaurants], float)

    def _schedules(self) -> tuple[Array, Array]:
        """Many restaurants keep the same hours, so each distinct week is laid out once."""
        always = ((0, _WEEK_MINUTES),)
        weeks = [always if one.open_minutes is None else tuple(one.open_minutes) for one in self.restaurants]
        distinct = {week: place for place, week in enumerate(dict.fromkeys(weeks))}
        is_open = np.zeros((_WEEK_MINUTES, len(distinct)), bool)
        for week, place in distinct.items():
            for start, end in week:
                is_open[start:end, place] = True
        return np.array([distinct[week] for week in weeks], int), is_open

    def _neighbours(self) -> Array:
        located = ~np.isnan(self.point[:, 0])
        counts = np.ones(len(self))
        if located.any():
            spots = self.point[located]
            counts[located] = scipy.spatial.KDTree(spots).query_ball_point(spots, _NEXT_DOOR_KM, return_length=True)
        return np.log(counts)


def _turns(restaurants: Sequence[Restaurant]) -> Array:
    """Each one's turn, from 0, among those of its area and main cuisine. A hash sets the order, not the alphabet."""
    hashes = [stable_hash(one.restaurant_id) / 2**32 for one in restaurants]
    turns, taken = np.array(hashes), Counter[tuple[object, ...]]()
    for place in np.argsort(hashes, kind="stable").tolist():
        kind = restaurants[place].area, *restaurants[place].cuisines[:1]
        turns[place] += taken[kind]
        taken[kind] += 1
    return turns


def _relative(values: Array) -> Array:
    """The log of the ratio to the city's median, or 0 where unknown."""
    known = values > 0
    ratios = np.zeros(len(values))
    if known.any():
        ratios[known] = np.log(values[known] / np.median(values[known])).clip(-2, 2)
    return ratios
