"""Reads the launch team's starter lists against the catalogue, and says in plain words what is wrong with a row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from firstbite.errors import UsageError
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.search import words
from firstbite.store.formats import StarterRow
from firstbite.store.restaurants import identify
from firstbite.words import did_you_mean, nearest, plain

MAX_ROWS = 10_000  # A city.
_CHOICES = ("restaurant", "cuisine", "dish", "max_price")
_EVERY = ("all", "any")
_DISH_MATCH = 0.55  # A dish's words must all be on the menu, or most of them in the name.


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
    read, mistakes = [], []
    for row in rows:
        is_unfilled = row["fate"] == "kept" and all(row[choice] is None for choice in _CHOICES)
        if row["fate"] == "duplicate" or is_unfilled:
            continue
        reader = _RowReader(row, catalogue, areas)
        if resolved := reader.read():
            read.append((row["rank"] or np.inf, resolved.area is None, resolved))
        place = f"{row['file']}, row {row['line']}: " if row["line"] else ""
        mistakes += [place + mistake for mistake in reader.mistakes]
    return [resolved for *_, resolved in sorted(read, key=lambda ranked: ranked[:2])], mistakes


class _RowReader:
    def __init__(self, row: dict[str, Any], catalogue: Catalogue, areas: Sequence[str]) -> None:
        self.row, self.catalogue, self.areas = row, catalogue, areas
        self.mistakes: list[str] = []

    def read(self) -> StarterRow | None:
        row = self.row
        if row["fate"] != "kept":
            is_misspelt = row["city"] is None and row["written_city"]
            hint = did_you_mean(row["written_city"], [self.catalogue.city.name]) if is_misspelt else ""
            self.mistakes.append(f"{row['fate'].rstrip('.')}.{hint}")
            return None
        area, meal = self._one_of("area", self.areas), self._one_of("meal", list(self.catalogue.meals))
        if row["from"] and row["until"] and row["from"] > row["until"]:
            self.mistakes.append(f"It ends on {row['until']}, before it starts on {row['from']}.")
        fits = self._restaurant() & self._cuisine() & self._dish() & self._price()
        if not self.mistakes and not fits.any():
            asked = " and ".join(f"{choice} {row[choice]}" for choice in _CHOICES if row[choice] is not None)
            self.mistakes.append(f"No restaurant fits {asked}. Loosen the row, or remove it.")
        if self.mistakes:
            return None
        ids = [self.catalogue.ids[place] for place in np.flatnonzero(fits)]
        return StarterRow(area=area, meal=meal, first_day=row["from"], last_day=row["until"], restaurant_ids=ids)

    def _everyone(self) -> Array:
        return np.ones(len(self.catalogue), bool)

    def _unknown(self, column: str, known: Sequence[str]) -> Array:
        written = self.row[column]
        guess = nearest(written, known)
        choices = f" Choose from {', '.join(known)}." if 0 < len(known) <= 8 else ""
        self.mistakes.append(
            f"{written}: did you mean {guess}?" if guess else f"{written}: there is no such {column} here.{choices}"
        )
        return self._everyone()

    def _one_of(self, column: str, known: Sequence[str]) -> str | None:
        written = self.row[column]
        found = next((name for name in known if written and plain(name) == plain(written)), None)
        if written and not found and plain(written) not in _EVERY:
            self._unknown(column, known)
        return found

    def _restaurant(self) -> Array:
        written, catalogue = self.row["restaurant"], self.catalogue
        if written is None:
            return self._everyone()
        try:
            found = identify(written, catalogue.restaurants)
        except UsageError as unclear:
            self.mistakes.append(str(unclear))
            return self._everyone()
        if not found:
            return self._unknown("restaurant", [one.name or one.restaurant_id for one in catalogue.restaurants])
        return catalogue.mask([found])

    def _cuisine(self) -> Array:
        written, restaurants = self.row["cuisine"], self.catalogue.restaurants
        if written is None:
            return self._everyone()
        fits = np.array([plain(written) in map(plain, one.cuisines) for one in restaurants])
        return (
            fits
            if fits.any()
            else self._unknown("cuisine", sorted({name for one in restaurants for name in one.cuisines}))
        )

    def _dish(self) -> Array:
        if self.row["dish"] is None:
            return self._everyone()
        fits = self.catalogue.search.matches(self.row["dish"]) >= _DISH_MATCH
        if fits.any():
            return fits
        return self._unknown(
            "dish", sorted({word for one in self.catalogue.restaurants for word in words(one.menu_text or "")})
        )

    def _price(self) -> Array:
        ceiling = self.row["max_price"]
        if ceiling is None:
            return self._everyone()
        return np.array([one.price is not None and one.price <= ceiling for one in self.catalogue.restaurants])
