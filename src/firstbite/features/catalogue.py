"""A city's restaurants as arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import scipy  # Each of its parts loads on first use.
from rapidfuzz import fuzz, process

from firstbite.config import meal_by_hour
from firstbite.features.arrays import Array, filled, points, unit_rows
from firstbite.features.chains import MOST_BRANCHES, NO_CHAIN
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
        self.ids = [restaurant.restaurant_id for restaurant in restaurants]
        self.index = {restaurant_id: place for place, restaurant_id in enumerate(self.ids)}

        self.point = points(self._numbers("lat"), self._numbers("lon"))
        self.range_km = filled(self._numbers("delivery_km"), np.inf)
        self.listed_at = np.array([restaurant.listed_at.timestamp() for restaurant in restaurants])
        self.closed_at = np.array(
            [restaurant.closed_at.timestamp() if restaurant.closed_at else np.inf for restaurant in restaurants]
        )
        self.is_veg, self.is_non_veg, self.has_unknown_diet = (
            np.array([restaurant.diet == diet for restaurant in restaurants], bool) for diet in ("veg", "non_veg", None)
        )
        self._schedule, self._is_open = self._schedules()
        self._open_by_hour = self._is_open.reshape(7, 24, 60, -1).mean((0, 2))
        self.has_unreadable_hours = np.array([restaurant.has_unreadable_hours for restaurant in restaurants], bool)
        self.area_names, self.area = _numbered(restaurant.area for restaurant in restaurants)

        chains = [plain(restaurant.chain or restaurant.name or "") for restaurant in restaurants]
        self.chain_names, chain = _numbered(chains)
        self.chain = np.where(np.array(chains, bool) & (np.bincount(chain)[chain] > MOST_BRANCHES), chain, NO_CHAIN)
        # With no names, an exact list of cuisines is the best sign of a chain. Its branches tend to sell alike.
        self.brand = _numbered(
            name or tuple(sorted(restaurant.cuisines)) for name, restaurant in zip(chains, restaurants, strict=True)
        )[1]

        # Relative to the city, so that a model carries over to another currency and pace.
        self.price = _relative(self._numbers("price"))
        self.delivery_time = _relative(self._numbers("delivery_minutes"))
        self.neighbours = self._neighbours()  # Not left to its first use, which would be somebody's feed.
        rating, votes = self._numbers("rating"), self._numbers("rating_count")
        # A rating from a few people says little. One that no count comes with is taken as ten's.
        self.public_rating = _standardised(rating, 0.2) * filled(votes / (votes + 10), 0.5)
        self.fame = _standardised(np.log1p(votes), 0.5)

        tags = [{plain(cuisine) for cuisine in restaurant.cuisines} for restaurant in restaurants]
        counts = Counter(sorted(cuisine for served in tags for cuisine in served)).most_common(_MAX_CUISINES)
        self.cuisines = {cuisine: place for place, (cuisine, _) in enumerate(counts)}
        self.serves = np.zeros((len(self), max(1, len(counts))), np.float32)
        for place, served in enumerate(tags):
            self.serves[place, [self.cuisines[cuisine] for cuisine in served if cuisine in self.cuisines]] = 1
        self.breadth = _relative(self.serves.sum(1))
        self.cuisine_sizes = self.serves.sum(0)
        # A tag that nearly everyone has says little about taste.
        self.taste = unit_rows(self.serves * np.log1p(len(self) / (1 + self.cuisine_sizes))).astype(np.float32)

        self.specialty = unit_rows(self.serves)

        self.turn = _turns(restaurants)

    @cached_property
    def search(self) -> Search:
        return Search(self.restaurants)

    def __len__(self) -> int:
        return len(self.ids)

    def mask(self, restaurant_ids: Iterable[str]) -> Array:
        chosen = np.zeros(len(self), bool)
        chosen[[self.index[key] for key in restaurant_ids if key in self.index]] = True
        return chosen

    def end_of(self, day: date) -> float:
        return datetime.combine(day, time.max, self.zone).timestamp()

    def is_open(self, minute_of_week: Array) -> Array:
        """(requests, restaurants)"""
        return np.asarray(self._is_open[minute_of_week].take(self._schedule, axis=1))

    def open_share(self, part_of_hour: Array) -> Array:
        """(restaurants, parts): how much of each part of the day, such as a meal, a restaurant is open over a week."""
        by_part = [self._open_by_hour[part_of_hour == part].mean(0) for part in range(part_of_hour.max() + 1)]
        return np.asarray(np.stack(by_part, axis=1)[self._schedule])

    def about(self, text: str) -> Array:
        """How well each restaurant fits a cuisine or a typed search, from 0 to 1."""
        cuisine = self.cuisines.get(plain(text))
        return self.search.matches(text) if cuisine is None else self.serves[:, cuisine]

    def chains_named(self, text: str) -> list[int]:
        """The chains that a search asks for by name. A cuisine or a dish that their names hold is not that."""
        wanted, names = plain(text), {chain: self.chain_names[chain] for chain in self._chains}
        named = process.extract(wanted, names, scorer=fuzz.ratio, score_cutoff=85)
        if not named and len(wanted) > 2 and not self.search.is_food(text):
            named = process.extract(wanted, names, scorer=fuzz.partial_ratio, score_cutoff=90)
        return [chain for *_, chain in named]

    @cached_property
    def _chains(self) -> list[int]:
        return [chain for chain in np.unique(self.chain).tolist() if chain != NO_CHAIN]

    def _numbers(self, field: str) -> Array:
        return np.array([getattr(restaurant, field) for restaurant in self.restaurants], float)

    def _schedules(self) -> tuple[Array, Array]:
        """Many restaurants keep the same hours, so each distinct week is laid out once."""
        always = ((0, _WEEK_MINUTES),)
        weeks = [
            always if restaurant.open_minutes is None else tuple(restaurant.open_minutes)
            for restaurant in self.restaurants
        ]
        distinct = {week: place for place, week in enumerate(dict.fromkeys(weeks))}
        is_open = np.zeros((_WEEK_MINUTES, len(distinct)), bool)
        for week, place in distinct.items():
            for start, end in week:
                is_open[start:end, place] = True
        return np.array([distinct[week] for week in weeks], int), is_open

    def _neighbours(self) -> Array:
        """The log of the number of restaurants next door to each, with itself."""
        located = ~np.isnan(self.point[:, 0])
        counts = np.ones(len(self))
        if located.any():
            spots = self.point[located]
            counts[located] = scipy.spatial.KDTree(spots).query_ball_point(spots, _NEXT_DOOR_KM, return_length=True)
        return np.log(counts)


def _turns(restaurants: Sequence[Restaurant]) -> Array:
    """Each one's turn, from 0, among those of its area and main cuisine. A hash sets the order, not the alphabet."""
    hashes = [stable_hash(restaurant.restaurant_id) / 2**32 for restaurant in restaurants]
    turns, taken = np.array(hashes), Counter[tuple[object, ...]]()
    for place in np.argsort(hashes, kind="stable").tolist():
        kind = restaurants[place].area, *restaurants[place].cuisines[:1]
        turns[place] += taken[kind]
        taken[kind] += 1
    return turns


def _numbered[T](values: Iterable[T]) -> tuple[list[T], Array]:
    """The distinct values, and where each value stands among them."""
    by_value: dict[T, int] = {}
    numbers = np.array([by_value.setdefault(value, len(by_value)) for value in values], int)
    return list(by_value), numbers


def _standardised(values: Array, least_spread: float) -> Array:
    """Against the city's own, or 0 where unknown."""
    known = values[~np.isnan(values)]
    return (
        filled((values - known.mean()) / max(known.std(), least_spread), 0).clip(-3, 3)
        if len(known)
        else np.zeros(len(values))
    )


def _relative(values: Array) -> Array:
    """The log of the ratio to the city's median, or 0 where unknown."""
    known = values > 0
    ratios = np.zeros(len(values))
    if known.any():
        ratios[known] = np.log(values[known] / np.median(values[known])).clip(-2, 2)
    return ratios
