"""The features that are the same for anyone who asks from this place at this hour."""

import numpy as np

from firstbite.features.arrays import Array, Columns, along, filled, kilometres, nearness, side_by_side
from firstbite.features.distance import AREA_KM, BAND_PULL, UNKNOWN_KM, band
from firstbite.features.market import NO_AREA, Market
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist

_STATS = ("customers", "idle", "trend", "first_order_lift", "repeat_lift", "rating", "cancellations", "uncertainty")
_NEAR_CELLS = 24
_REACHES_KM = np.array([[1.5], [0.7], [0.3]], np.float32)
_PRIOR_ORDERS = 8  # How many nearby orders it takes to outweigh the area's list.


def general_columns(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    features = _distance(market, batch, picks) | _restaurant(market, batch, picks)
    features["wide_share"] = features["near_share"] = np.log(np.exp(features["share"]) + 1e-5)
    if len(market.cell_point) and batch.is_located.any():
        features |= _nearby(market, batch, picks, features)
    return features


def _distance(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    km = picks.of(batch.km)
    is_measured, km = ~np.isnan(km), filled(km, UNKNOWN_KM)
    # Measured from an area's centre, a few hundred metres mean nothing.
    vague = np.where(batch.is_pinpointed, 0, AREA_KM).astype(np.float32)[:, None]
    log_km, bands = np.log(km + 0.05 + 0.65 * vague), band(np.hypot(km, np.maximum(vague, 0.2)))
    rivals = np.where(picks.is_real, log_km, 10)
    usual = market.usual_reach[bands]
    return {
        "log_distance": log_km,
        "far": np.minimum(km, 20) / 10,
        "doorstep": np.exp(-3 * km) * (1 - vague),
        "distance_rank": np.log1p((rivals[:, :, None] < log_km[:, None, :]).sum(1, np.int16)),
        "beyond_nearest": log_km - rivals.min(1, keepdims=True),
        "city_reach": usual * is_measured,
        "own_reach": (market.reach[picks.restaurant, bands] - usual) * is_measured,
        "unmeasured": 1.0 * ~is_measured,
        "by_area": vague * is_measured,
        "guessed": 1.0 * batch.is_guessed[:, None],
        "location_quality": (1.0 * batch.is_located + ~batch.is_guessed + batch.is_pinpointed)[:, None],
    }


def _restaurant(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    catalogue, at, hour = market.catalogue, picks.restaurant, batch.hour[:, None]
    cell = (batch.area * len(catalogue.meals) + batch.meal)[:, None] * len(catalogue) + at
    features = {name: grid.take(cell) for name, grid in market.logs.items()}
    features |= {name: market.stats[name][at] for name in _STATS}
    return features | {
        "price": catalogue.price[at],
        "price_extreme": np.abs(catalogue.price[at]),
        "delivery_time": catalogue.delivery_time[at],
        "neighbours": catalogue.neighbours[at],
        "hour": (hour - 5) % 24,  # From early morning, so that a night stays in one piece.
        "hour_lift": market.rhythm[hour, at],
        "day_lift": market.rhythm[24 + batch.minute_of_week[:, None] // (24 * 60), at],
        "no_area_lift": market.logs["area_lift"][NO_AREA, 0][at] * (batch.area != NO_AREA)[:, None],
        "certainty": 1 - features["uncertainty"],
        "coldness": market.coldness[at],
        "warmth": 1 - market.coldness[at],
        "is_unordered": 1.0 * (features["customers"] == 0),
        "area_customers": np.log1p(market.area_customers[batch.area, None]),
        "youth": np.full((len(at), 1), market.youth),
        "newness": 1 / (1 + batch.order_count[:, None]),
    }


def _nearby(market: Market, batch: RequestBatch, picks: Shortlist, features: Columns) -> Columns:
    """What sells in the map's squares around the user, at three scales."""
    at, spots = picks.restaurant, market.point[picks.restaurant]
    km = np.fmin(kilometres(batch.point, market.cell_point), 1e3)  # With no location, nothing is near.
    if km.shape[1] > _NEAR_CELLS:
        cells = km.argpartition(_NEAR_CELLS, axis=1)[:, :_NEAR_CELLS]
    else:
        cells = np.arange(km.shape[1])[None].repeat(len(km), 0)
    weights = np.exp(-along(km, cells)[:, None] / _REACHES_KM)
    sold = weights @ market.cell_orders.get(cells[:, :, None], at[:, None, :])
    bands = band(np.hypot(kilometres(market.cell_point[cells], spots), 0.2))
    pull = np.exp(market.reach.take(at[:, None] * len(BAND_PULL) + bands) + BAND_PULL[bands])
    due = (weights * market.cell_demand[cells][:, None]) @ pull * market.stats["mass"][at][:, None]
    totals = weights @ market.cell_totals[cells][..., None]

    # Each lift is over what the wider ones already expect.
    lifts = (sold + 2) / (due + 2)
    middle = (sold[:, 1] + 2) / (due[:, 1] * lifts[:, 0] + 2)
    near = (sold[:, 2] + 2) / (due[:, 2] * lifts[:, 0] * middle + 2)
    possible = totals * market.stats["listed_share"][at][:, None] + _PRIOR_ORDERS
    wide_share = (sold[:, 0] + _PRIOR_ORDERS * np.exp(features["wide_share"])) / possible[:, 0]

    # Whether the restaurants next door sell here, which is most of what can be known about a newcomer's reach.
    next_door = nearness(kilometres(spots, spots))
    next_door.reshape(len(at), -1)[:, :: at.shape[1] + 1] = 0  # Nobody is their own neighbour.
    sums: Array = next_door @ side_by_side([sold[:, 0] * picks.is_real, due[:, 0] * picks.is_real])
    return {
        "wide_lift": np.log(lifts[:, 0]),
        "middle_lift": np.log(middle),
        "near_lift": np.log(near),
        "wide_share": np.log(wide_share),
        "near_share": np.log((sold[:, 2] + _PRIOR_ORDERS * wide_share) / possible[:, 2]),
        "wide_orders": np.log1p(totals[:, 0]),
        "near_orders": np.log1p(totals[:, 2]),
        "next_door_sales": np.log((sums[..., 0] + 3) / (sums[..., 1] + 3)),
    }
