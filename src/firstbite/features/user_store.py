"""What is stored about each user: the personal tables of a release, indexed by user."""

from array import array
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstbite.features.arrays import Array, numbers, places
from firstbite.features.market import Market

# Each is built by the file of its name in sql/market/, and sorted by user, newest first.
USER_TABLES = ("histories", "signals")
_OBJECT_BYTES = 1_000  # What Python adds to a table, and to each of its distinct values.
_VALUE_BYTES = 80


class SpansByUser:
    """Where each user's rows are, in a table that is sorted by user. It bisects the packed ids."""

    def __init__(self, table: pa.Table | None) -> None:
        self._ids, self._offsets, self.starts = b"", array("i", [0]), np.zeros(1, np.int32)
        if table is not None and len(table):
            runs = pc.run_end_encode(table["user_id"].combine_chunks().cast(pa.binary()))
            _, offsets, ids = runs.values.buffers()
            self._ids, self._offsets = ids.to_pybytes(), array("i", offsets.to_pybytes())[: len(runs.values) + 1]
            self.starts = np.concatenate([self.starts, runs.run_ends.to_numpy()])
        self.nbytes = len(self._ids) + 2 * self.starts.nbytes + _OBJECT_BYTES

    def span(self, user_id: str | None) -> range:
        ids, offsets, count = self._ids, self._offsets, len(self.starts) - 1
        if not (user_id and count):
            return range(0)
        wanted = user_id.encode()
        run = bisect_left(range(count - 1), wanted, key=lambda run: ids[offsets[run] : offsets[run + 1]])
        is_found = ids[offsets[run] : offsets[run + 1]] == wanted
        return range(*self.starts[run : run + 2].tolist()) if is_found else range(0)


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
            self.nbytes += coded.dictionary.nbytes
        self._cells = self._cells.astype(np.min_scalar_type(len(self._values)))
        self.nbytes += self._cells.nbytes + _VALUE_BYTES * len(self._values)

    def rows(self, user_id: str | None) -> list[dict[str, Any]]:
        span, value = self.span(user_id), self._values.__getitem__
        rows = self._cells[span.start : span.stop].tolist() if span else []
        return [dict(zip(self._names, map(value, row), strict=True)) for row in rows]


class UserStore:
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
        self.lat, self.lon = (_padded(numbers(orders, name), np.nan, np.float32) for name in ("lat", "lon"))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values())

    def with_profiles(self, profiles: RowsByUser) -> Self:
        user_store = object.__new__(type(self))  # copy.copy takes several times as long.
        vars(user_store).update(vars(self), profiles=profiles)
        return user_store


def _padded(values: Array, last: float, kind: type) -> Array:
    """Histories are most of what a client holds, so each column is as narrow as it can be."""
    return np.concatenate([values, [last]], dtype=kind, casting="unsafe")


_HISTORY = pa.schema(
    dict.fromkeys(["restaurant_id", "meal", "area_key"], pa.string())
    | dict.fromkeys(["days_ago", "lat", "lon", "hour", "let_down"], pa.float64())
)
