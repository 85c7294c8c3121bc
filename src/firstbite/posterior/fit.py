"""From one snapshot's sums to the public tables of a market."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import scipy  # Each of its parts loads on first use.

from firstbite.config import Popularity
from firstbite.features.arrays import Array, kilometres, numbers, places, points, scatter
from firstbite.features.catalogue import Catalogue
from firstbite.features.distance import BAND_PULL, band
from firstbite.features.market import HOURS_AND_DAYS, Geography, by_restaurant
from firstbite.posterior.appeal import Appeal, fit_appeal
from firstbite.posterior.companions import fit_companions
from firstbite.posterior.gravity import Gravity, fit_gravity
from firstbite.posterior.lifts import pooled, rescaled, shrunk
from firstbite.posterior.tallies import SHUT, Tallies
from firstbite.posterior.traits import HEARSAY, Kinds

# Each is built by the file of its name in sql/market/.
SUMS = ("areas", "demand", "restaurant_stats", "order_rates", "tallies", "trips", "hourly", "cells", "pairs", "cohorts")


def fit_market(
    catalogue: Catalogue, sums: Mapping[str, pa.Table], hearsay: Array, settings: Popularity
) -> dict[str, pa.Table]:
    """The sums, with the market's tables added. `hearsay` is how much the starter lists name each restaurant."""
    geography, stats = Geography(catalogue, sums["areas"]), sums["restaurant_stats"]
    present = places(stats, "restaurant_id", catalogue.index)
    listed, lately, customers = (
        scatter((len(catalogue),), (present,), numbers(stats, name))
        for name in ("listed_share", "fresh_share", "customers")
    )
    # With fewer customers, what sets a restaurant apart would spell out their habits.
    is_told = np.expm1(customers) > settings.min_people - 0.5
    gravity = fit_gravity(geography, sums["trips"], listed.astype(float), is_told, settings.min_people)
    kinds, tallies = Kinds(geography), Tallies(geography, sums["tallies"], gravity, listed, lately)
    closeness = np.log(gravity.closeness)
    appeal = fit_appeal(tallies.streams, kinds.traits(hearsay), closeness)

    lifts = _lifts(geography, kinds, tallies, appeal, sums["demand"], settings)
    trend = tallies.trend(appeal, settings.half_life_days)
    lifts |= {"appeal": appeal.mean, "closeness": closeness[:, None], "screen_lift": appeal.screen_lift[:, None]}
    columns = {
        "spread": appeal.spread,
        "uncertainty": appeal.uncertainty,
        "trend": trend,
        "hearsay": appeal.weights[HEARSAY] * hearsay * appeal.uncertainty,
        "mass": gravity.mass,
    }
    for name, values in columns.items():
        stats = stats.append_column(name, [_rounded(values[present])])
    hours = _hour_lifts(catalogue, kinds, sums["hourly"], lifts["meal_lift"], is_told, settings.prior_orders)
    ids, rate = stats["restaurant_id"], numbers(sums["order_rates"], "order_rate")
    return {
        **sums,
        "areas": sums["areas"].append_column("order_rate", [rate.repeat(len(sums["areas"]))]),
        "restaurant_stats": stats.drop_columns("fresh_share"),
        "popularity": _popularity(geography, present, lifts, trend),
        "rhythms": by_restaurant(ids, _rounded(hours.T[present])),
        "reaches": by_restaurant(ids, _rounded(gravity.reach[present])),
        "pairs": fit_companions(catalogue, sums["pairs"], np.expm1(customers)),
        "cells": _with_offer(sums["cells"], geography, gravity),
    }


def _lifts(
    geography: Geography, kinds: Kinds, tallies: Tallies, appeal: Appeal, demand: pa.Table, settings: Popularity
) -> dict[str, Array]:
    """At each meal, in each area, and in each cell of the two. Each is measured against those before it."""
    seen, due = tallies.in_orders([stream.events for stream in tallies.streams]), tallies.in_orders(appeal.expected)
    viewed = tallies.in_orders([stream.events * stream.is_viewed for stream in tallies.streams]).sum() / (
        seen.sum() + 1e-9
    )
    # Who was shown a restaurant, and after what search, adds noise of its own to the counts of a cell.
    prior_orders = settings.prior_orders * (1 + 6 * viewed)

    def lift(seen: Array, due: Array, kind: scipy.sparse.csr_array, is_told: Array | bool) -> Array:
        shared = pooled(seen * is_told, rescaled(due, seen) * is_told, kind)
        return np.asarray(shared + shrunk(seen, rescaled(due * np.exp(shared), seen), prior_orders) * is_told)

    meal = lift(seen.sum(0), due.sum(0), kinds.at_times, True)
    due *= np.exp(meal)
    # An area or a cell with too few people gets no lift of its own, which would show what they ordered.
    is_crowded = geography.area_customers[:, None] >= settings.min_people
    area = lift(seen.sum(1), due.sum(1), kinds.in_areas, is_crowded)[:, None]
    due *= np.exp(area)
    cells = places(demand, "area_key", geography.area_keys), places(demand, "meal", geography.catalogue.meals)
    is_busy = scatter(seen.shape[:2], cells, numbers(demand, "people"))[..., None] >= settings.min_people
    return {
        "meal_lift": meal,
        "area_lift": area,
        "cell_lift": shrunk(seen, rescaled(due, seen), 2 * prior_orders) * is_busy,
    }


def _hour_lifts(
    catalogue: Catalogue, kinds: Kinds, hourly: pa.Table, meal_lift: Array, is_told: Array, prior_orders: float
) -> Array:
    """(hours and days, restaurants), beyond the meal's lift. Where a listing has no hours, this shows them."""
    at = numbers(hourly, "hour").astype(int), places(hourly, "restaurant_id", catalogue.index)
    seen = scatter((HOURS_AND_DAYS, len(catalogue)), at, numbers(hourly, "orders"))
    due = np.repeat(seen[:24].sum(0, keepdims=True), HOURS_AND_DAYS, 0)
    due[:24] *= np.exp(meal_lift[catalogue.meal_of_hour]) * (catalogue.open_share(np.arange(24)).T + SHUT)
    due = rescaled(due, seen)
    for counts in seen, due:
        counts[:24] += 0.3 * (np.roll(counts[:24], 1, 0) + np.roll(counts[:24], -1, 0))
    shared = pooled(seen, due, kinds.at_times * 0.7)
    shared[24:] /= 2
    own_lift = shrunk(seen, due * np.exp(shared), prior_orders * np.repeat([[2 / 3], [4]], [24, 7], 0))
    return np.asarray(shared + own_lift * is_told)


def _popularity(geography: Geography, present: Array, logs: Mapping[str, Array], trend: Array) -> pa.Table:
    """An area, meal and restaurant to a row, with the share of the cell's orders that it would get on equal terms."""
    catalogue = geography.catalogue
    names = {
        "area_key": geography.area_keys,
        "meal": catalogue.meals,
        "restaurant_id": [catalogue.ids[n] for n in present],
    }
    shape = tuple(len(values) for values in names.values())
    columns = {
        name: pa.DictionaryArray.from_arrays(codes.ravel(), pa.array(list(values), pa.string()))
        for (name, values), codes in zip(names.items(), np.indices(shape, np.int32), strict=True)
    }
    logs = {name: _rounded(values[..., present]) for name, values in logs.items()}
    share = np.broadcast_to(np.exp(sum(logs.values()) + _rounded(trend[present]) / 2), shape)
    columns["share"] = (share / share.sum(2, keepdims=True)).ravel()
    return pa.table(columns | {name: np.broadcast_to(np.exp(values), shape).ravel() for name, values in logs.items()})


def _with_offer(cells: pa.Table, geography: Geography, gravity: Gravity) -> pa.Table:
    """Adds `offer`: all restaurants' mass x pull at the cell. A restaurant's part of it is its expected share."""
    spots, cell = np.unique(numbers(cells, "lat") + 1j * numbers(cells, "lon"), return_inverse=True)
    offer, pull = np.zeros(len(spots)), np.exp(gravity.reach + BAND_PULL) * gravity.mass[:, None]
    for part in np.array_split(np.arange(len(spots)), 1 + len(spots) * len(pull) // 1_000_000):
        km = kilometres(points(spots[part].real, spots[part].imag), geography.point)
        offer[part] = pull[np.arange(len(pull)), band(np.hypot(km, 0.2))].sum(1)
    return cells.append_column("offer", [offer[cell].astype(np.float32)])


def _rounded(values: Array) -> Array:
    """The engines' sums differ in their last digits, and releases should not."""
    return np.round(values, 4).astype(np.float32)
