"""A city as it stood at the end of a day: the public tables of a release, as arrays."""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstbite.features.arrays import Array, SparseGrid, numbers, places, points, scatter
from firstbite.features.catalogue import Catalogue

MARKET_TABLES = ("areas", "popularity", "restaurant_stats", "rhythms", "reaches", "cells", "pairs", "cohorts")
NO_AREA = 0  # The first area is for everyone whose area is not known, or too small to publish.
HOURS_AND_DAYS = 24 + 7
_COMPANIONS = 20
_KNOWN_RESTAURANTS = 20  # Once this many are well known, a city knows as much about its cuisines as other cities tell.


class Geography:
    """Where a city's areas and restaurants are."""

    def __init__(self, catalogue: Catalogue, areas: pa.Table) -> None:
        self.catalogue = catalogue
        self.area_names: list[str] = areas["area"].to_pylist()
        self.area_keys = {key: place for place, key in enumerate(areas["area_key"].to_pylist())}
        self.areas = {name.lower(): place for place, name in enumerate(self.area_names)}
        self.area_point = points(numbers(areas, "lat"), numbers(areas, "lon"))
        self.area_customers = numbers(areas, "people")
        self.home_area = np.array([self.area(name) for name in catalogue.area_names], int)[catalogue.area]
        # Good enough to rank by, though not to rule a restaurant out of range.
        self.point = np.where(np.isnan(catalogue.point), self.area_point[self.home_area], catalogue.point)
        self.range_km = np.where(np.isnan(catalogue.point[:, 0]), np.inf, catalogue.range_km)

    def area(self, name: str | None) -> int:
        return self.areas.get(" ".join(name.lower().split()), NO_AREA) if name else NO_AREA


class Market(Geography):
    def __init__(self, catalogue: Catalogue, day: date, tables: Mapping[str, pa.Table]) -> None:
        super().__init__(catalogue, tables["areas"])
        self.day, self.day_served = day, max(day + timedelta(1), catalogue.city.launch_date)
        self.order_rate: float = tables["areas"]["order_rate"][0].as_py()
        size, index = len(catalogue), catalogue.index

        stats = tables["restaurant_stats"]
        rows = places(stats, "restaurant_id", index)
        self.is_present = np.isin(np.arange(size), rows)
        self.stats = {name: scatter((size,), (rows,), numbers(stats, name)) for name in stats.column_names[1:]}
        self.coldness = 10 / (10 + self.stats["orders"])  # From 1 with no orders towards 0.
        known = float((1 - self.stats["uncertainty"][rows]).sum())
        self.youth = _KNOWN_RESTAURANTS / (_KNOWN_RESTAURANTS + known)  # From 1 on day 0 towards 0.
        # With neither orders nor distance to tell restaurants apart, the cuisines take turns. Otherwise it breaks ties.
        turns = 1e-4 + 0.3 * self.coldness * self.youth * np.isnan(catalogue.point[:, 0])
        self.variety = (-np.log1p(catalogue.turn) * turns).astype(np.float32)

        lists = tables["popularity"]
        indexes = {"area_key": self.area_keys, "meal": catalogue.meals, "restaurant_id": index}
        at = tuple(places(lists, name, lookup) for name, lookup in indexes.items())
        shape = len(self.area_keys), len(catalogue.meals), size
        self.logs = {name: scatter(shape, at, np.log(numbers(lists, name)), -30) for name in lists.column_names[3:]}
        self.rhythm = np.ascontiguousarray(_rows_of(tables["rhythms"], catalogue).T)  # (hours and days, restaurants)
        self.reach = _rows_of(tables["reaches"], catalogue)  # (restaurants, bands)
        self.usual_reach = self.reach[self.is_present].sum(0) / max(1, len(rows))

        cells = tables["cells"]
        spots, first, cell = np.unique(numbers(cells, "lat") + 1j * numbers(cells, "lon"), True, True)
        self.cell_point, orders = points(spots.real, spots.imag), numbers(cells, "orders")
        self.cell_totals = np.bincount(cell, orders, len(spots)).astype(np.float32)
        self.cell_demand = (self.cell_totals / numbers(cells, "offer")[first]).astype(np.float32)
        self.cell_orders = SparseGrid(cell, places(cells, "restaurant_id", index), orders, (len(spots), size))

        self.co_orders, self.co_opens = (_Pairs(tables["pairs"], kind, catalogue) for kind in ("order", "open"))

        cohorts = tables["cohorts"]
        # The first row is for whoever is in no published cohort.
        self.cohorts = {name: row for row, name in enumerate(cohorts["cohort"].unique().to_pylist(), start=1)}
        at_cohort = places(cohorts, "cohort", self.cohorts), places(cohorts, "restaurant_id", index)
        self.cohort_lift = scatter((len(self.cohorts) + 1, size), at_cohort, np.log(numbers(cohorts, "lift")))


class _Pairs(SparseGrid):
    """How much two restaurants share their people. `closest` and `closeness` are each one's few best companions."""

    def __init__(self, pairs: pa.Table, kind: str, catalogue: Catalogue) -> None:
        pairs, size = pairs.filter(pc.field("kind") == kind), len(catalogue)
        first, other = (places(pairs, name, catalogue.index) for name in ("restaurant_id", "other_id"))
        share = numbers(pairs, "share")
        super().__init__(first, other, share, (size, size))
        order = np.lexsort((other, -share, first))
        rank = np.arange(len(order)) - first[order].searchsorted(first[order])
        best, shape = order[rank < _COMPANIONS], (size, min(_COMPANIONS, int(rank.max(initial=-1)) + 1))
        at = first[best], rank[rank < _COMPANIONS]
        self.closest, self.closeness = scatter(shape, at, other[best]).astype(int), scatter(shape, at, share[best])


def by_restaurant(ids: pa.ChunkedArray, lifts: Array) -> pa.Table:
    """A table with a row of lifts for each restaurant."""
    # Named as Parquet names it, or a table that one job has stored for the next would give the release other bytes.
    kind = pa.list_(pa.field("element", pa.from_numpy_dtype(lifts.dtype)), lifts.shape[1])
    return pa.table({"restaurant_id": ids, "lifts": pa.FixedSizeListArray.from_arrays(lifts.ravel(), type=kind)})


def _rows_of(table: pa.Table, catalogue: Catalogue) -> Array:
    lists = table["lifts"].combine_chunks()
    values = lists.flatten().to_numpy().reshape(-1, lists.type.list_size)
    return scatter((len(catalogue), values.shape[1]), (places(table, "restaurant_id", catalogue.index),), values)
