"""The ranker's features, for training and serving alike. None is, or encodes, an id."""

from collections.abc import Sequence

import numpy as np

from firstbite.features.arrays import Array, along, filled, kilometres, side_by_side, unit_rows
from firstbite.features.market import Market
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import UNKNOWN_KM, Shortlist

Columns = dict[str, Array]  # Each is (requests, places), or (requests, 1) where it describes the request alone.

_NEAR_CELLS = 24
_AROUND, _NEAR, _REACHES_KM = 0, 1, np.array([[1.5], [0.35]], np.float32)
_ORDERS, _FIRSTS, _FRESH = range(3)  # As in Market.cell_counts.
_NOWHERE_KM = 1e3  # Stands for an unknown distance, at which nothing counts as near.
_PRIOR_ORDERS = 8  # How many nearby orders it takes to outweigh the area's list.


def columns(market: Market, shoppers: Shoppers, picks: Shortlist) -> Columns:
    found = _distance(market, shoppers, picks) | _listing(market, shoppers, picks)
    found |= _popularity(market, shoppers, picks, found["log_distance"])
    return found | _history(market, shoppers, picks) | _session(market, shoppers, picks)


def _distance(market: Market, shoppers: Shoppers, picks: Shortlist) -> Columns:
    km = filled(picks.of(shoppers.km), UNKNOWN_KM)
    # Measured from an area's centre, a few hundred metres mean nothing.
    log_km = np.log(km + np.where(shoppers.is_pinpointed, 0.05, 0.7).astype(np.float32)[:, None])
    rivals = np.where(picks.is_real, log_km, 10)
    usual, spread = market.stats["usual_log_km"][picks.restaurant], market.stats["spread_log_km"][picks.restaurant]
    is_located = ~np.isnan(shoppers.point[:, :1])
    return {
        "log_distance": log_km,
        "far": np.minimum(km, 20) / 10,
        "distance_rank": np.log1p((rivals[:, :, None] < log_km[:, None, :]).sum(1, np.int16)),
        "beyond_nearest": log_km - rivals.min(1, keepdims=True),
        "beyond_reach": np.minimum(np.maximum(log_km - usual, 0) / np.maximum(spread, 0.1), 5) * is_located,
        "location_quality": 1.0 * is_located + ~shoppers.is_guessed[:, None] + shoppers.is_pinpointed[:, None],
    }


def _listing(market: Market, shoppers: Shoppers, picks: Shortlist) -> Columns:
    catalogue, at = market.catalogue, picks.restaurant
    return {
        "price": catalogue.price[at],
        "price_extreme": np.abs(catalogue.price[at]),
        "delivery_time": catalogue.delivery_time[at],
        "neighbours": catalogue.neighbours[at],
        "veg_match": 1.0 * (catalogue.is_veg[at] & shoppers.is_veg[:, None]),
        "hour": (shoppers.hour[:, None] - 5) % 24,  # From early morning, so that a night stays in one piece.
    }


def _popularity(market: Market, shoppers: Shoppers, picks: Shortlist, log_km: Array) -> Columns:
    at = picks.restaurant
    cell = np.ravel_multi_index((shoppers.area[:, None], shoppers.meal[:, None], at), market.logs["share"].shape)
    found = {name: grid.take(cell) for name, grid in market.logs.items()}
    found |= {
        name: market.stats[name][at]
        for name in (
            "customers",
            "idle",
            "trend",
            "first_order_lift",
            "first_order_trend",
            "repeat_lift",
            "rating",
            "cancellations",
        )
    }
    found["hour_lift"] = market.hour_lift[shoppers.hour[:, None], at]
    cohorts = np.array([[market.cohorts.get(name, 0) for name in own] for own in shoppers.cohorts])
    found["cohort_lift"] = market.cohort_lift[cohorts[:, :, None], at[:, None]].sum(1)
    found["coldness"] = market.coldness[at]
    found["is_unordered"] = 1.0 * (found["customers"] == 0)
    found["area_customers"] = np.log1p(market.area_customers[shoppers.area, None])

    share = np.exp(found["share"])
    km = np.fmin(kilometres(shoppers.point, market.cell_point), _NOWHERE_KM)
    if km.shape[1] > _NEAR_CELLS:
        cells = km.argpartition(_NEAR_CELLS, axis=1)[:, :_NEAR_CELLS]
    else:
        cells = np.arange(km.shape[1])[None].repeat(len(km), 0)
    km = along(km, cells)
    # Each kind of order, around the user and very near them, in one product.
    nearness = np.exp(-km[:, None] / _REACHES_KM)
    counts = market.cell_counts.get(cells[:, :, None], at[:, None, :])
    sold = (nearness @ counts.reshape(*cells.shape, at.shape[1] * 4)).reshape(len(at), 2, -1, 4)
    totals = (nearness @ market.cell_totals[cells])[:, :, None]
    possible = totals * market.stats["listed_share"][at][:, None, :, None] + _PRIOR_ORDERS

    def nearby(reach: int, kind: int, prior: Array) -> Array:
        return np.asarray((sold[:, reach, :, kind] + _PRIOR_ORDERS * prior) / possible[:, reach, :, kind])

    wide = nearby(_AROUND, _ORDERS, share + 1e-5)
    share = nearby(_NEAR, _ORDERS, wide)
    found |= {"wide_share": np.log(wide), "wide_orders": np.log1p(totals[:, _AROUND, :, _ORDERS])}
    found |= {"near_share": np.log(share), "near_orders": np.log1p(totals[:, _NEAR, :, _ORDERS])}
    found["firsts_nearby"] = np.log(nearby(_AROUND, _FIRSTS, wide) / wide)
    found["fresh_nearby"] = np.log(nearby(_AROUND, _FRESH, wide) / wide)

    # Whether the restaurants next door sell here, which is most of what can be known about a newcomer's reach.
    spots = market.point[at]
    next_door = _nearness(kilometres(spots, spots))
    next_door.reshape(len(at), -1)[:, :: at.shape[1] + 1] = 0  # Nobody is their own neighbour.
    has_sold = picks.is_real & (found["customers"] > 0)
    expected = np.exp(found["appeal"] - log_km) * picks.is_real
    expected /= expected.sum(1, keepdims=True) + 1e-9
    sums = next_door @ side_by_side([share * has_sold, expected * has_sold])
    found["next_door_lift"] = np.log((sums[..., 0] + 0.02) / (sums[..., 1] + 0.02))
    return found


def _nearness(km: Array, reach_km: float = 1) -> Array:
    """From 1 at no distance towards 0. It overwrites `km`, which saves half the time."""
    np.fmin(km, _NOWHERE_KM, out=km)
    km *= -1 / reach_km
    return np.exp(km, out=km)


def _history(market: Market, shoppers: Shoppers, picks: Shortlist) -> Columns:
    catalogue, at = market.catalogue, picks.restaurant
    past, real, count = shoppers.past_or_first, shoppers.has_past, shoppers.order_count[:, None]
    orders_ago = np.arange(past.shape[1])
    recency = shoppers.recency / (shoppers.recency.sum(1, keepdims=True) + 1e-9)
    km_from_then = filled(kilometres(shoppers.point[:, None], shoppers.past_point)[:, 0], 2)
    # One product gives every weighted count of the user's orders at each restaurant.
    weights = {
        "times": real,
        "recency": recency,
        "lately": 0.5 ** (shoppers.past_days_ago / 21),
        "last": real & (orders_ago == 0),
        "same_meal": shoppers.past_meal == shoppers.meal[:, None],
        "same_place": np.exp(-km_from_then),
    }
    same = shoppers.past[:, :, None] == at[:, None, :]  # (requests, orders, places), as are the pairs below.
    by_order = side_by_side(list(weights.values()), np.float32).swapaxes(1, 2)
    sums = dict(zip(weights, (by_order @ same.astype(np.float32)).swapaxes(0, 1), strict=True))

    other = real[:, :, None] & ~same
    likeness = (catalogue.taste[past] @ catalogue.taste[at].swapaxes(1, 2)) * other
    near = _nearness(kilometres(market.point[past], market.point[at]), 2) * other
    together = market.co_orders.get(past[:, :, None], at[:, None, :])
    distinct = (real & ((past[:, :, None] == shoppers.past[:, None, :]).argmax(2) == orders_ago)).sum(1, keepdims=True)
    usual_price = (recency * catalogue.price[past]).sum(1, keepdims=True)
    weighted = recency[:, None].astype(np.float32)
    return {
        "orders": np.log1p(count),
        "newness": 1 / (1 + count),
        "loyalty": (count - distinct + 0.5) / (count + 1),
        "ordered_before": 1.0 * (sums["times"] > 0),
        "times_ordered": np.log1p(sums["times"]),
        "own_share": sums["recency"],
        "ordered_lately": np.log1p(sums["lately"]),
        "ordered_last": sums["last"],
        "ordered_at_meal": np.log1p(sums["same_meal"]),
        "ordered_from_here": np.log1p(sums["same_place"]),
        "cuisine_match": (weighted @ likeness)[:, 0],
        "best_cuisine_match": likeness.max(1),
        "near_own_places": (weighted @ near)[:, 0],
        "co_ordered": np.log1p(50 * (weighted @ together)[:, 0]),
        "price_gap": np.abs(catalogue.price[at] - usual_price) * (count > 0),
    }


def _session(market: Market, shoppers: Shoppers, picks: Shortlist) -> Columns:
    taste = market.catalogue.taste
    at = np.arange(len(shoppers))[:, None], picks.restaurant
    browsed = shoppers.opened @ taste if shoppers.any_signals else np.zeros((len(shoppers), taste.shape[1]))
    strength = np.log1p(shoppers.opened.sum(1, keepdims=True))
    return {
        "favourite": shoppers.favourite[at],
        # What someone said at sign-up matters less with each order that they place.
        "early_favourite": shoppers.favourite[at] * 5 / (5 + shoppers.order_count[:, None]),
        "opened": np.log1p(shoppers.opened[at]),
        "like_opened": strength * (taste[picks.restaurant] @ unit_rows(browsed)[:, :, None])[..., 0],
        "searched": np.log1p(shoppers.searched[at]),
        "skipped": np.log1p(shoppers.skipped[at]),
    }


def softmax(scores: Array, is_real: Array) -> Array:
    odds = np.exp(np.minimum(scores - np.where(is_real, scores, -50).max(1, keepdims=True), 0)) * is_real
    return np.asarray(odds / (odds.sum(1, keepdims=True) + 1e-30))


def layers(found: Columns, names: Sequence[str], shape: tuple[int, ...]) -> Array:
    """(features, requests, places). A name such as "a * b" is the product of two columns."""
    stacked = np.empty((len(names), *shape), np.float32)
    for place, name in enumerate(names):
        if name in found:
            stacked[place] = found[name]
        else:
            one, other = name.split(" * ")
            stacked[place] = found[one] * found[other]
    return stacked
