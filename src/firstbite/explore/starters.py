"""The launch team's starter lists, as a prior: a row leads on day 0, and gives way as the city's own data comes in."""

from collections.abc import Callable, Sequence
from datetime import date

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.store.formats import StarterLists, StarterRow

STARTER_FROM = 0.15  # In log odds: the lift from which a card's source is `starter`.
_ROW_PARTS = np.array([1, 0.5, 0.25])  # A row that fits many restaurants leads with the best, and helps two more.
_MOST_ROWS = 20
_FADED = 0.01  # Of the gap to the top. Closing less than this is not worth running the ranker again.
_LIFT = 0.7  # In log odds, for the first row.


class Starters:
    def __init__(self, lists: StarterLists, market: Market) -> None:
        self.lists, self._market = lists, market
        index, meals = market.catalogue.index, list(market.catalogue.meals)
        self._restaurants = [
            np.array([index[restaurant_id] for restaurant_id in row.restaurant_ids if restaurant_id in index], int)
            for row in lists.rows
        ]
        self._local_orders = np.zeros((len(market.area_names), len(meals)))
        for cell in lists.local_orders:
            self._local_orders[market.area(cell.area), meals.index(cell.meal)] = cell.orders
        self._cells = {
            (area, meal): [n for n, row in enumerate(lists.rows) if _is_for(row, name, meal_name)]
            for area, name in enumerate(market.area_names)
            for meal, meal_name in enumerate(meals)
        }

    def rows_in_force(self, area: int, meal: int, day: date) -> list[int]:
        if self._market.catalogue.city.launch_week(day) > self.lists.weeks:
            return []
        return [n for n in self._cells[area, meal] if _is_due(self.lists.rows[n], day)]

    def strength(self, area: int, meal: int) -> float:
        """How much the rows of this area and meal still count, from 1 on day 0 towards 0."""
        pretend = self.lists.pretend_orders
        return pretend / (pretend + float(self._local_orders[area, meal]))

    def named(self, area: int, meal: int, day: date, allowed: Array) -> Array | None:
        """How strongly the rows name each allowed restaurant, from 0 to 1, or None if no row applies."""
        if not (rows := self.rows_in_force(area, meal, day)):
            return None
        named, popularity, rank = np.zeros(len(allowed)), self._market.logs["share"][area, meal], 0
        for row in rows:
            fitting, strength = self._restaurants[row], 1 - rank / _MOST_ROWS / 2
            fitting = fitting[allowed[fitting] & (named[fitting] < strength)]
            if len(fitting) and rank < _MOST_ROWS:
                rank += 1
                best = fitting[np.argsort(-popularity[fitting], kind="stable")[: len(_ROW_PARTS)]]
                named[best] = np.maximum(named[best], _ROW_PARTS[: len(best)] * strength)
        return named if rank else None

    def lifts(self, area: int, meal: int, named: Array, restaurants: Array, general: Callable[[], Array]) -> Array:
        """What the rows add to these restaurants' scores. `general` gives those scores for just anybody.

        A row says that its restaurant is among the best here. While little is known of it, it is believed, and the
        restaurant closes the gap to the top. Whatever its own views and orders have cost it is not made up.
        """
        weights, appeal = named[restaurants], self._market.logs["appeal"][area, meal, restaurants]
        unknown, strength = self._market.stats["uncertainty"][restaurants], self.strength(area, meal)
        lifts, closed = strength * _LIFT * weights, strength * unknown**2 * (weights > 0.5)
        if closed.max() > _FADED:
            scores = general()
            lifts += closed * (scores.max() - scores + np.minimum(appeal, 0) * (1 - unknown)).clip(0)
        return np.asarray(lifts)


def hearsay(rows: Sequence[StarterRow], catalogue: Catalogue, day: date) -> Array:
    """How much the rows name each restaurant in all. One that is good in many areas and meals is likely good in any."""
    times = np.zeros(len(catalogue))
    for row in rows:
        if _is_due(row, day):
            at = [
                catalogue.index[restaurant_id]
                for restaurant_id in row.restaurant_ids
                if restaurant_id in catalogue.index
            ]
            times[at] += 1 / len(row.restaurant_ids)
    return np.log1p(times)


def _is_for(row: StarterRow, area: str, meal: str) -> bool:
    return (row.area is None or row.area.lower() == area.lower()) and row.meal in (None, meal)


def _is_due(row: StarterRow, day: date) -> bool:
    return (row.first_day or day) <= day <= (row.last_day or day)
