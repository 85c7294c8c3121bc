"""What is stored about each user: the personal tables of a release, indexed by user."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstbite.features.arrays import Array, numbers, places
from firstbite.features.market import Market

# Each is built by the file of its name in sql/market/, and sorted by user, newest first.
PEOPLE_TABLES = ("histories", "signals")


class SpansByUser:
    """Where each user's rows are, in a table that is sorted by user."""

    def __init__(self, table: pa.Table | None) -> None:
        self._runs: dict[str, int] = {}
        self.starts = np.zeros(1, int)
        if table is not None:
            runs = pc.run_end_encode(table["user_id"].combine_chunks())
            self._runs = {user: run for run, user in enumerate(runs.values.to_pylist())}
            self.starts = np.concatenate([self.starts, runs.run_ends.to_numpy()])

    def span(self, user_id: str | None) -> range:
        run = self._runs.get(user_id or "")
        return range(0) if run is None else range(*self.starts[run : run + 2].tolist())


class RowsByUser(SpansByUser):
    """Each cell is kept as a number into one list of values. Arrow is slow to give out a few rows."""

    def __init__(self, table: pa.Table | None) -> None:
        super().__init__(table)
        self._values: list[Any] = []
        columns = {} if table is None else {name: table[name] for name in table.column_names if name != "user_id"}
        self._names, self._cells = list(columns), np.empty((self.starts[-1], len(columns)), np.int32)
        for place, column in enumerate(columns.values()):
            coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            self._cells[:, place] = coded.indices.to_numpy() + len(self._values)
            self._values += coded.dictionary.to_pylist()

    def rows(self, user_id: str | None) -> list[dict[str, Any]]:
        span, value = self.span(user_id), self._values.__getitem__
        rows = self._cells[span.start : span.stop].tolist() if span else []
        return [dict(zip(self._names, map(value, row), strict=True)) for row in rows]


class People:
    """With no tables it knows nobody, which is how a service without access to personal/ runs."""

    def __init__(self, market: Market, profiles: RowsByUser, tables: Mapping[str, pa.Table]) -> None:
        self.profiles = profiles
        self.signals = RowsByUser(tables.get("signals"))
        self.histories = SpansByUser(tables.get("histories"))
        orders = tables["histories"] if "histories" in tables else _HISTORY.empty_table()
        # One more row at the end, which -1 finds: the padding of a short history.
        self.restaurant = _padded(places(orders, "restaurant_id", market.catalogue.index), -1, np.int32)
        self.meal = _padded(places(orders, "meal", market.catalogue.meals), -1, np.int8)
        self.area = _padded(places(orders, "area_key", market.areas).clip(0), 0, np.int32)
        self.days_ago = _padded(numbers(orders, "days_ago"), 0, np.int32)
        self.hour = _padded(numbers(orders, "hour"), np.nan, np.float16)
        self.let_down = _padded(numbers(orders, "let_down"), 0, np.float16)
        self.lat, self.lon = (_padded(numbers(orders, name), np.nan, float) for name in ("lat", "lon"))


def _padded(values: Array, last: float, kind: type) -> Array:
    """Histories are most of what a client holds, so each column is as narrow as it can be."""
    return np.concatenate([values, [last]], dtype=kind, casting="unsafe")


_HISTORY = pa.schema(
    dict.fromkeys(["restaurant_id", "meal", "area_key"], pa.string())
    | dict.fromkeys(["days_ago", "lat", "lon", "hour", "let_down"], pa.float64())
)
