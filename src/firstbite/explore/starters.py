"""Mixes the launch team's starter lists into a ranking. They count as pretend orders, which real ones outweigh."""

from datetime import date

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.market import Market
from firstbite.store.formats import StarterLists, StarterRow

_ROW_SHARES = np.array([1, 0.3, 0.1])  # A row that fits many restaurants leads with its best three.
_MOST_ROWS = 20
_MOST_STRENGTH = 0.99  # What is left still orders the rest of the feed.


class Starters:
    def __init__(self, lists: StarterLists, market: Market) -> None:
        self.lists, self._market = lists, market
        index, meals = market.catalogue.index, list(market.catalogue.meals)
        self._restaurants = [
            np.array([index[one] for one in row.restaurant_ids if one in index], int) for row in lists.rows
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
        rows = self.lists.rows
        return [n for n in self._cells[area, meal] if (rows[n].first_day or day) <= day <= (rows[n].last_day or day)]

    def strength(self, area: int, meal: int) -> float:
        """The starter lists' part in this area and meal, from nearly 1 on day 0 towards 0."""
        pretend = self.lists.pretend_orders
        return min(_MOST_STRENGTH, pretend / (pretend + float(self._local_orders[area, meal])))

    def shares(self, area: int, meal: int, day: date, allowed: Array) -> Array | None:
        """How the pretend orders spread over the allowed restaurants, or None if no row applies."""
        if not (rows := self.rows_in_force(area, meal, day)):
            return None
        shares, popularity, rank = np.zeros(len(allowed)), self._market.logs["share"][area, meal], 0
        for row in rows:
            fitting = self._restaurants[row]
            fitting = fitting[allowed[fitting] & (shares[fitting] < 1 / (rank + 1))]
            if len(fitting) and rank < _MOST_ROWS:
                rank += 1
                best = fitting[np.argsort(-popularity[fitting], kind="stable")[: len(_ROW_SHARES)]]
                shares[best] = np.maximum(shares[best], _ROW_SHARES[: len(best)] / rank)
        return shares / shares.sum() if rank else None


def mix(chances: Array, shares: Array, strength: float) -> tuple[Array, Array]:
    """The mixed chances, and where a starter list gives the larger part."""
    own, given = (1 - strength) * chances, strength * shares
    return own + given, given > own


def _is_for(row: StarterRow, area: str, meal: str) -> bool:
    return (row.area is None or row.area.lower() == area.lower()) and row.meal in (None, meal)
