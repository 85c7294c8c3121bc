"""How far people order from, learned from the orders that followed no view.

The orders of each place on the map are shared out by mass x pull: a restaurant's size, and the favour of its distance.
So a restaurant is expected to sell less where it has many rivals, and is not called unpopular for being remote.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array, kilometres, numbers, places, points
from firstbite.features.distance import AREA_KM, BAND_PULL, BANDS, band, usual_pull
from firstbite.features.market import NO_AREA, Geography
from firstbite.posterior.lifts import shrunk

_MOST_PAIRS = 1_000_000  # Of a place and a restaurant. Past it, the map's squares grow.
_ROUNDS = 4
# Further bands, for where there is no distance to go by.
_SAME_AREA, _OTHER_AREA, _OUT_OF_RANGE, _ANYWHERE = range(BANDS, BANDS + 4)
_USUAL_PULL = np.concatenate([BAND_PULL, usual_pull(np.array([1.5, 7, 30, 1]))])
_SMOOTHING = np.eye(BANDS + 4) + 0.5 * np.pad(np.eye(BANDS, k=1) + np.eye(BANDS, k=-1), (0, 4))
_NEIGHBOURS, _NEIGHBOUR_KM = 24, 1.5


@dataclass(frozen=True)
class Gravity:
    closeness: Array  # (areas, restaurants): the favour of the distance alone, to a typical person of the area.
    mass: Array
    reach: Array  # (restaurants, bands): the log of a restaurant's pull at each distance, over the usual.


def fit_gravity(geography: Geography, trips: pa.Table, listed: Array, is_told: Array, min_people: int) -> Gravity:
    """`listed` is each restaurant's share of the time. Only those that `is_told` get a reach of their own."""
    size = len(listed)
    centres = _bands(geography, geography.area_point, np.arange(len(geography.area_point)), AREA_KM)
    if not len(trips):
        return Gravity(_from_centres(geography, np.exp(_USUAL_PULL[centres])), listed, np.zeros((size, BANDS)))
    restaurant, orders = places(trips, "restaurant_id", geography.catalogue.index), numbers(trips, "orders")
    place, area, bands = _places(geography, trips, orders)
    demand, sold = np.bincount(place, orders), np.bincount(restaurant, orders, size)
    seen: Array = np.bincount(restaurant * len(_USUAL_PULL) + bands[place, restaurant], orders, size * len(_USUAL_PULL))
    seen, slots = seen.reshape(size, -1), bands + np.arange(size) * len(_USUAL_PULL)

    lift, mass = np.zeros(len(_USUAL_PULL)), listed + 1e-6
    for _ in range(_ROUNDS):
        pull = np.exp(_USUAL_PULL + lift)
        each = demand / (pull[bands] @ mass)
        due = np.bincount(slots.ravel(), each.repeat(size), seen.size).reshape(seen.shape) * pull
        mass = (listed + 1e-6) * (sold + 1.5) / (listed * due.sum(1) + 1.5)
        due *= mass[:, None]
        lift = shrunk(seen.sum(0) @ _SMOOTHING, due.sum(0) * np.exp(-lift) @ _SMOOTHING, 10)
    due *= np.exp(_USUAL_PULL + lift) / pull
    pull = np.exp(_USUAL_PULL + lift)

    by_area = scipy.sparse.csr_array(
        (demand / (pull[bands] @ mass), (area, range(len(area)))), (len(centres), len(area))
    )
    totals = by_area.sum(1)[:, None]
    # Where few people order, their own places would show through.
    is_crowded = (geography.area_customers[:, None] >= min_people) & (totals > 0)
    closeness = np.where(is_crowded, by_area @ pull[bands] / (totals + 1e-30), _from_centres(geography, pull[centres]))
    # A reach is a shape. How much a restaurant sells where distances are known belongs to its mass.
    level = (seen[:, :BANDS].sum(1) + 1.5) / (due[:, :BANDS].sum(1) + 1.5)
    mass, due = mass * level, due * level[:, None]
    own_reach = _own_reach(geography, *((counts * is_told[:, None] @ _SMOOTHING)[:, :BANDS] for counts in (seen, due)))
    return Gravity(closeness, mass, own_reach + lift[:BANDS])


def _from_centres(geography: Geography, closeness: Array) -> Array:
    """Until their own orders tell, people of no known area are taken to be where the restaurants are."""
    sizes = np.bincount(geography.home_area, minlength=len(closeness))[1:]
    if sizes.any():
        closeness[NO_AREA] = sizes @ closeness[1:] / sizes.sum()
    return closeness


def _places(geography: Geography, trips: pa.Table, orders: Array) -> tuple[Array, Array, Array]:
    """Each trip's place, each place's area, and (places, restaurants) bands."""
    area = places(trips, "area_key", geography.area_keys)
    squares = np.stack([numbers(trips, "north"), numbers(trips, "east")], 1)
    is_located = ~np.isnan(squares[:, 0])
    for size in 2 ** np.arange(17):
        north, east = np.where(is_located[:, None], (squares + 2**16) // size, 0).astype(np.int64).T
        _, first, place = np.unique((area << 40) + (north << 20) + east, return_index=True, return_inverse=True)
        if len(first) * len(geography.point) <= _MOST_PAIRS:
            break
    lat, lon = (
        np.bincount(place, (orders + 1e-9) * degrees) / np.bincount(place, orders + 1e-9) for degrees in squares.T
    )
    is_located, area = is_located[first, None], area[first]
    spots = np.where(is_located, points((lat + 0.5) / 200, (lon + 0.5) / 200), geography.area_point[area])
    return place, area, _bands(geography, spots, area, np.where(is_located, 0.2, AREA_KM))


def _bands(geography: Geography, spots: Array, area: Array, vague_km: Array | float) -> Array:
    km = kilometres(spots, geography.point)
    by_name = np.where(area[:, None] == geography.home_area, _SAME_AREA, _OTHER_AREA)
    by_name[(area == NO_AREA) & np.isnan(spots[:, 0])] = _ANYWHERE
    measured = np.where(km > geography.range_km + vague_km, _OUT_OF_RANGE, band(np.hypot(km, vague_km)))
    return np.where(np.isnan(km), by_name, measured)


def _own_reach(geography: Geography, seen: Array, due: Array) -> Array:
    """A restaurant's lift at each distance starts from its neighbours', and then from its other branches'."""
    prior, is_located = np.zeros(seen.shape), ~np.isnan(geography.point[:, 0])
    if (donors := np.flatnonzero(is_located & (due.sum(1) > 0))).size > 1:
        count = min(_NEIGHBOURS, len(donors))
        km, nearest = scipy.spatial.KDTree(geography.point[donors]).query(geography.point[is_located], count)
        rows, others = np.flatnonzero(is_located).repeat(count), donors[nearest].ravel()
        near = scipy.sparse.csr_array(
            (np.exp(-km.ravel() / _NEIGHBOUR_KM) * (rows != others), (rows, others)), (len(seen),) * 2
        )
        prior = shrunk(near @ seen, near @ due, 10)
    brand, due_so_far = geography.catalogue.brand, due * np.exp(prior)
    branches = scipy.sparse.csr_array((np.ones(len(brand)), (brand, range(len(brand)))))
    prior += shrunk((branches @ seen)[brand] - seen, ((branches @ due_so_far)[brand] - due_so_far).clip(0), 4)
    return prior + shrunk(seen, due * np.exp(prior), 4)
