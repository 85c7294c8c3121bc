"""Reads the launch team's starter lists against the catalogue, and says in plain words what is wrong with a row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from firstbite.errors import UsageError
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.search import words
from firstbite.store.formats import Restaurant, StarterRow
from firstbite.store.restaurants import identify
from firstbite.words import nearest, plain

MAX_ROWS = 10_000  # A city.
CHOICES = ("restaurant", "cuisine", "dish", "max_price")
_EVERY = ("all", "any")
_DISH_MATCH = 0.55  # A dish's words must all be on the menu, or most of them in the name.


class Mistake(NamedTuple):
    message: str
    column: str | None = None
    fixes: Sequence[str] = ()  # What the column may have been meant to hold.


class Reading(NamedTuple):
    fits: Array  # Over the city's restaurants.
    area: str | None
    meal: str | None
    mistakes: list[Mistake]


def rows_of(city: str, cities: Iterable[str], sheet: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row whose city is misspelt counts against the city that it looks like, and one with no city against all."""
    names = list(cities)
    return [row for row in sheet if (row["city"] or nearest(row["written_city"] or "", names) or city) == city]


def read_sheet(
    rows: Sequence[dict[str, Any]], catalogue: Catalogue, areas: Sequence[str]
) -> tuple[list[StarterRow], list[str]]:
    """The rows in order of rank, and every mistake. `rows` are a city's from checked_starter_lists."""
    if len(rows) > MAX_ROWS:
        return [], [f"{rows[0]['file']} has {len(rows):,} rows for this city, and at most {MAX_ROWS:,} are read."]
    reader, read, messages = StarterReader(catalogue, areas), [], []
    for row in rows:
        is_unfilled = row["row_status"] == "kept" and all(row[choice] is None for choice in CHOICES)
        if row["row_status"] == "duplicate" or is_unfilled:
            continue
        fits, area, meal, mistakes = reader.read(row)
        place = f"{row['file']}, row {row['line']}: " if row["line"] else ""
        messages += [place + mistake.message for mistake in mistakes]
        if not mistakes:
            ids = [catalogue.ids[place] for place in np.flatnonzero(fits)]
            resolved = StarterRow(
                area=area, meal=meal, first_day=row["from"], last_day=row["until"], restaurant_ids=ids
            )
            read.append((row["rank"] or np.inf, area is None, resolved))
    return [resolved for *_, resolved in sorted(read, key=lambda ranked: ranked[:2])], messages


class StarterReader:
    """Finds the restaurants that a row asks for. It indexes the catalogue once, for all of a city's rows."""

    def __init__(self, catalogue: Catalogue, areas: Sequence[str]) -> None:
        self.catalogue, self.areas = catalogue, areas
        self._prices = np.array([restaurant.price for restaurant in catalogue.restaurants], float)
        self._named: dict[str, list[Restaurant]] = defaultdict(list)
        self._serving: dict[str, list[str]] = defaultdict(list)
        for restaurant in catalogue.restaurants:
            if restaurant.name:
                self._named[plain(restaurant.name)].append(restaurant)
            for cuisine in restaurant.cuisines:
                self._serving[plain(cuisine)].append(restaurant.restaurant_id)
        self.cuisines = sorted({cuisine for restaurant in catalogue.restaurants for cuisine in restaurant.cuisines})

    def read(self, row: Mapping[str, Any]) -> Reading:
        fits, mistakes = np.ones(len(self.catalogue), bool), list[Mistake]()
        if row["row_status"] not in ("kept", "duplicate"):
            return Reading(~fits, None, None, [self._set_aside(row)])
        area = _one_of("area", row["area"], self.areas, mistakes)
        meal = _one_of("meal", row["meal"], list(self.catalogue.meals), mistakes)
        if row["from"] and row["until"] and row["from"] > row["until"]:
            mistakes.append(Mistake(f"It ends on {row['until']}, before it starts on {row['from']}.", "until"))
        finders: list[Callable[[Any], Array | Mistake]] = [self._restaurant, self._cuisine, self._dish, self._price]
        for choice, find in zip(CHOICES, finders, strict=True):
            if row[choice] is None:
                continue
            if isinstance(fitting := find(row[choice]), Mistake):
                mistakes.append(fitting)
            else:
                fits &= fitting
        if not mistakes and not fits.any():
            asked = " and ".join(f"{choice} {row[choice]}" for choice in CHOICES if row[choice] is not None)
            mistakes.append(Mistake(f"No restaurant fits {asked}. Loosen the row, or remove it."))
        return Reading(fits, area, meal, mistakes)

    def spelling(self, restaurant: Restaurant) -> str:
        """Returns what a row should call the restaurant: its name, unless that could mean another."""
        name = restaurant.name or ""
        is_clear = len(self._named.get(plain(name), ())) == 1 and name not in self.catalogue.index
        return name if is_clear else restaurant.restaurant_id

    def _set_aside(self, row: Mapping[str, Any]) -> Mistake:
        reason = f"{row['row_status'].rstrip('.')}."
        if row["city"] is None and (city := nearest(row["written_city"] or "", [self.catalogue.city.name])):
            return Mistake(f"{reason} Did you mean {city}?", "city", [city])
        return Mistake(reason)

    def _restaurant(self, written: str) -> Array | Mistake:
        catalogue, named = self.catalogue, self._named.get(plain(written), [])
        try:
            restaurant_id = written if written in catalogue.index else identify(written, named)
        except UsageError as unclear:
            return Mistake(str(unclear), "restaurant", [branch.restaurant_id for branch in named])
        if restaurant_id is None:
            return _unknown("restaurant", written, [r.name or r.restaurant_id for r in catalogue.restaurants])
        return catalogue.mask([restaurant_id])

    def _cuisine(self, written: str) -> Array | Mistake:
        serving = self._serving.get(plain(written))
        return self.catalogue.mask(serving) if serving else _unknown("cuisine", written, self.cuisines)

    def _dish(self, written: str) -> Array | Mistake:
        fits = self.catalogue.search.matches(written) >= _DISH_MATCH
        return fits if fits.any() else _unknown("dish", written, self._menu_words)

    def _price(self, ceiling: float) -> Array:
        return self._prices <= ceiling

    @cached_property
    def _menu_words(self) -> list[str]:
        return sorted({word for restaurant in self.catalogue.restaurants for word in words(restaurant.menu_text or "")})


def _one_of(column: str, written: str | None, known: Sequence[str], mistakes: list[Mistake]) -> str | None:
    name = next((name for name in known if written and plain(name) == plain(written)), None)
    if written and not name and plain(written) not in _EVERY:
        mistakes.append(_unknown(column, written, known))
    return name


def _unknown(column: str, written: str, known: Sequence[str]) -> Mistake:
    if guess := nearest(written, known):
        return Mistake(f"{written}: did you mean {guess}?", column, [guess])
    choices = f" Choose from {', '.join(known)}." if 0 < len(known) <= 8 else ""
    return Mistake(f"{written}: there is no such {column} here.{choices}", column)
