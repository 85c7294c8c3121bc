"""A city as it stood at the end of a day: the public tables of a release, as arrays."""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from firstbite.features.arrays import Array, SparseGrid, numbers, places, points, side_by_side
from firstbite.features.catalogue import Catalogue

# Each is built by the file of its name in sql/market/.
MARKET_TABLES = ("areas", "popularity", "restaurant_stats", "hour_lifts", "cells", "co_orders", "cohorts")
WHOLE_CITY = 0  # The first area is the city itself, and stands in for any area that is not known.


class Market:
    def __init__(self, catalogue: Catalogue, day: date, tables: Mapping[str, pa.Table]) -> None:
        self.catalogue, self.day = catalogue, day
        self.day_served = max(day + timedelta(1), catalogue.city.launch_date)
        size, index = len(catalogue), catalogue.index

        areas = tables["areas"]
        self.area_names: list[str] = areas["area"].to_pylist()
        keys = {key: place for place, key in enumerate(areas["area_key"].to_pylist())}
        self.areas = {name.lower(): place for place, name in enumerate(self.area_names)}
        self.area_point = points(numbers(areas, "lat"), numbers(areas, "lon"))
        self.area_customers = numbers(areas, "people")
        self.home_area = np.array([self.area(one.area) for one in catalogue.restaurants], int)
        # Good enough to rank by, though not to rule a restaurant out of range.
        self.point = np.where(np.isnan(catalogue.point), self.area_point[self.home_area], catalogue.point)
        self.range_km = np.where(np.isnan(catalogue.point[:, 0]), np.inf, catalogue.range_km)

        stats = tables["restaurant_stats"]
        rows = places(stats, "restaurant_id", index)
        self.is_present = np.isin(np.arange(size), rows)
        self.stats = {name: _scatter((size,), (rows,), numbers(stats, name), 0) for name in stats.column_names[1:]}
        self.coldness = 10 / (10 + self.stats["orders"])  # From 1 with no orders towards 0.
        # With neither orders nor distance to tell restaurants apart, the cuisines take turns. Otherwise it breaks ties.
        self.variety = -np.log1p(catalogue.turn) * (1e-4 + 0.3 * self.coldness * np.isnan(catalogue.point[:, 0]))

        lists = tables["popularity"]
        at = (
            places(lists, "area_key", keys),
            places(lists, "meal", catalogue.meals),
            places(lists, "restaurant_id", index),
        )
        shape = len(keys), len(catalogue.meals), size
        self.logs = {name: _scatter(shape, at, np.log(numbers(lists, name)), -30) for name in lists.column_names[3:]}

        hours = tables["hour_lifts"]
        at_hour = numbers(hours, "hour").astype(int), places(hours, "restaurant_id", index)
        self.hour_lift = _scatter((24, size), at_hour, np.log(numbers(hours, "lift")), 0)

        cells = tables["cells"]
        spots, cell = np.unique(
            np.stack([numbers(cells, "lat"), numbers(cells, "lon")], 1), axis=0, return_inverse=True
        )
        self.cell_point = points(spots[:, 0], spots[:, 1])
        sellers = places(cells, "restaurant_id", index)
        counts = [numbers(cells, name) for name in ("orders", "firsts", "fresh")]  # The last axis of these two.
        self.cell_totals = side_by_side([np.bincount(cell, values, len(spots)) for values in counts], np.float32)
        padded = side_by_side([*counts, np.zeros(len(cells))])  # NumPy fetches four numbers far faster than three.
        self.cell_counts = SparseGrid(cell, sellers, padded, (len(spots), size))

        pairs = tables["co_orders"]
        one, other = places(pairs, "restaurant_id", index), places(pairs, "other_id", index)
        self.co_orders = SparseGrid(one, other, numbers(pairs, "share"), (size, size))

        cohorts = tables["cohorts"]
        # The first row is for whoever is in no published cohort.
        self.cohorts = {name: row for row, name in enumerate(cohorts["cohort"].unique().to_pylist(), start=1)}
        at_cohort = places(cohorts, "cohort", self.cohorts), places(cohorts, "restaurant_id", index)
        self.cohort_lift = _scatter((len(self.cohorts) + 1, size), at_cohort, np.log(numbers(cohorts, "lift")), 0)

    def area(self, name: str | None) -> int:
        return self.areas.get(" ".join(name.lower().split()), WHOLE_CITY) if name else WHOLE_CITY


def _scatter(shape: tuple[int, ...], at: tuple[Array, ...], values: Array, default: float) -> Array:
    grid = np.full(shape, default, np.float32)
    grid[at] = values
    return grid
