"""Small array tools that the features share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Columns = dict[str, Array]  # Each is (requests, places), or (requests, 1) where it describes the request alone.
EARTH_KM = 6371.0088


def points(lat: ArrayLike, lon: ArrayLike) -> Array:
    """Places as x, y, z in km. Within a city a straight line between two is their distance. Unknown is NaN."""
    north, east = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    across = np.cos(north)
    return np.asarray(EARTH_KM * side_by_side([across * np.cos(east), across * np.sin(east), np.sin(north)]))


def side_by_side(arrays: Sequence[Array], dtype: DTypeLike | None = None) -> Array:
    """np.stack on a last axis. NumPy's Python-level helpers cost more than a single feed's arithmetic."""
    return np.concatenate([array[..., None] for array in arrays], axis=-1, dtype=dtype)


def along(rows: Array, places: Array) -> Array:
    """Each row at its own places: np.take_along_axis, at a third of its cost."""
    taken: Array = rows[np.arange(len(rows))[:, None], places]
    return taken


def kilometres(these: Array, those: Array) -> Array:
    """From each of (..., m, 3) to each of (..., n, 3), as (..., m, n)."""
    # Subtracting the Earth's size takes double precision. What is left does not, and single is twice as fast.
    squares: Array = (-2 * these) @ those.swapaxes(-1, -2)
    distances: Array = np.add(squares, 2 * EARTH_KM**2, out=np.empty(squares.shape, np.float32))
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)


def nearness(km: Array, reach_km: float = 1) -> Array:
    """From 1 at no distance towards 0, and 0 where it is unknown. It overwrites `km`, which saves half the time."""
    np.fmin(km, 1e3, out=km)
    km *= -1 / reach_km
    return np.exp(km, out=km)


def filled(values: Array, default: float) -> Array:
    return np.where(np.isnan(values), default, values)


def unit_rows(vectors: Array) -> Array:
    unit: Array = vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9)
    return unit


def numbers(table: pa.Table, column: str) -> Array:
    """A column as floats, with NaN for null."""
    return np.asarray(table[column].cast(pa.float64()).to_numpy())


def places(table: pa.Table, column: str, index: Mapping[Any, int]) -> Array:
    """Where each value of a column stands in the index, or -1."""
    coded = pc.dictionary_encode(table[column].combine_chunks(), null_encoding="encode")
    by_code = np.array([index.get(value, -1) for value in coded.dictionary.to_pylist()], dtype=np.int64)
    return np.asarray(by_code[coded.indices.to_numpy()])


def scatter(shape: tuple[int, ...], at: tuple[Array, ...], values: Array, default: float = 0) -> Array:
    grid = np.full(shape, default, np.float32)
    grid[at] = values
    return grid


class SparseGrid:
    """A mostly empty matrix that looks up many cells in one call, which SciPy is slow to do for a single feed."""

    _DENSE_CELLS = 4_000_000

    def __init__(self, rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> None:
        known = (rows >= 0) & (columns >= 0)
        keys, values = rows[known] * shape[1] + columns[known], values[known].astype(np.float32)
        self._width = shape[1]
        self._keys: Array | None = None
        if len(keys) and shape[0] * shape[1] <= self._DENSE_CELLS:
            self._values = np.zeros(shape[0] * shape[1], np.float32)
            self._values[keys] = values
        else:
            order = np.argsort(keys)
            self._keys = np.append(keys[order], shape[0] * shape[1])
            self._values = np.append(values[order], np.float32(0))

    def get(self, rows: Array, columns: Array) -> Array:
        wanted = rows * self._width + columns
        if self._keys is not None:
            at = self._keys.searchsorted(wanted)
            wanted = np.where(self._keys[at] == wanted, at, -1)  # The last is empty.
        return np.asarray(self._values.take(wanted))
