"""The features that come from what a person has declared, ordered and tapped. With nothing known, there are none."""

import numpy as np

from firstbite.features.arrays import Array, Columns, filled, kilometres, nearness, side_by_side, unit_rows
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist

# An order since the release comes with no hour or place, and is taken to be as like this one as most are.
_USUAL_LIKENESS = {"same_meal": 0.5, "same_hour": 0.35, "same_place": 0.7}


def personal_columns(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    features = _declared(market, batch, picks)
    if batch.any_orders:
        features |= _history(market, batch, picks)
    if batch.any_signals:
        features |= _searches(market, batch, picks)
    if batch.any_opens:
        features |= _opens(market, batch, picks, 1.0 * (features["let_down"] == 0) if batch.any_orders else 1)
    if batch.any_orders or batch.any_opens:
        # What others do says less about a place that this person already knows.
        features["familiar"] = np.maximum(features.get("ordered_before", 0), features.get("opened", 0) > 0).astype(
            np.float32
        )
    return features


def _declared(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    features, at = {}, picks.restaurant
    if batch.is_veg.any():
        features["veg_match"] = 1.0 * (market.catalogue.is_veg[at] & batch.is_veg[:, None])
    if batch.any_favourites:
        favourite = picks.of(batch.favourite)
        features["favourite"] = favourite
        # What someone said at sign-up matters less with each order that they place.
        features["early_favourite"] = favourite * 5 / (5 + batch.order_count[:, None])
        # A place that serves little else is more their kind than one that serves everything.
        features["favourite_part"] = (market.catalogue.specialty[at] @ batch.favourite_cuisines[..., None])[..., 0]
    if market.cohorts:
        cohorts = np.array([[market.cohorts.get(name, 0) for name in names] for names in batch.cohorts])
        features["cohort_lift"] = market.cohort_lift[cohorts[:, :, None], at[:, None]].sum(1)
    return features


def _history(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    catalogue, at = market.catalogue, picks.restaurant
    past, real, count = batch.past_or_first, batch.has_past, batch.order_count[:, None]
    orders_ago = np.arange(past.shape[1])
    recency = batch.recency / (batch.recency.sum(1, keepdims=True) + 1e-9)
    is_unplaced = np.isnan(batch.past_point[..., 0])
    km_from_then = filled(kilometres(batch.point[:, None], batch.past_point)[:, 0], 2)
    hours_apart = np.abs((batch.past_hour - batch.hour[:, None] + 12) % 24 - 12)
    # One product gives every weighted count of the user's orders at each restaurant.
    weights = {
        "times": real,
        "recency": recency,
        "this_week": 0.5 ** (batch.past_days_ago / 5),
        "lately": 0.5 ** (batch.past_days_ago / 21),
        "last": orders_ago == 0 * count,
        "same_meal": batch.past_meal == batch.meal[:, None],
        "same_hour": np.exp(-filled(hours_apart, 3) / 2),
        "same_place": np.where(batch.is_pinpointed[:, None], np.exp(-km_from_then), is_unplaced),
    }
    for name, usual in _USUAL_LIKENESS.items():
        weights[name] = np.where(batch.is_recent, usual, weights[name])
    same = batch.past[:, :, None] == at[:, None, :]  # (requests, orders, places), as are the pairs below.
    # The latest order at a restaurant says how the person feels about it now.
    let_down = np.take_along_axis(batch.let_down, same.argmax(1), 1) * same.any(1)
    by_order = side_by_side(list(weights.values()), np.float32).swapaxes(1, 2) * real[:, None]
    counts = by_order @ same.astype(np.float32) * (let_down == 0)[:, None]
    sums = dict(zip(weights, counts.swapaxes(0, 1), strict=True))

    other = real[:, :, None] & ~same
    likeness = (catalogue.taste[past] @ catalogue.taste[at].swapaxes(1, 2)) * other
    near = nearness(kilometres(market.point[past], market.point[at]), 2) * other
    together = market.co_orders.get(past[:, :, None], at[:, None, :])
    branches = (catalogue.brand[past][:, :, None] == catalogue.brand[at][:, None, :]) & other
    distinct = (real & ((past[:, :, None] == batch.past[:, None, :]).argmax(2) == orders_ago)).sum(1, keepdims=True)
    usual_price = (recency * catalogue.price[past]).sum(1, keepdims=True)
    weighted = recency[:, None]
    return {
        "orders": np.log1p(count),
        "loyalty": (count - distinct + 0.5) / (count + 1) * (count > 0),
        "ordered_before": 1.0 * (sums["times"] > 0),
        "let_down": let_down,
        "times_ordered": np.log1p(sums["times"]),
        "own_share": sums["recency"],
        "ordered_this_week": np.log1p(sums["this_week"]),
        "ordered_lately": np.log1p(sums["lately"]),
        "ordered_last": sums["last"],
        "ordered_at_meal": np.log1p(sums["same_meal"]),
        "ordered_at_hour": np.log1p(sums["same_hour"]),
        "ordered_from_here": np.log1p(sums["same_place"]),
        "other_branch": (weighted @ branches)[:, 0],
        "cuisine_match": (weighted @ likeness)[:, 0],
        "best_cuisine_match": likeness.max(1),
        "near_own_places": (weighted @ near)[:, 0],
        "co_ordered": np.log1p(50 * (weighted @ together)[:, 0]),
        "price_gap": np.abs(catalogue.price[at] - usual_price) * real.any(1, keepdims=True),
    }


def _searches(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    return {
        "asked_for": 1.0 * picks.of(batch.asked_for),
        "searched": np.log1p(picks.of(batch.searched)),
        "skipped": np.log1p(picks.of(batch.skipped)),
    }


def _opens(market: Market, batch: RequestBatch, picks: Shortlist, is_welcome: Array | int) -> Columns:
    """Each is given for all the user's opens, and for this visit's alone."""
    catalogue, at, opens = market.catalogue, picks.restaurant, batch.opens
    weights = np.stack([batch.open_weight, batch.open_weight * batch.is_just_opened], 1)
    totals = weights.sum(2, keepdims=True)
    is_other = opens[:, :, None] != at[:, None, :]
    browsed = unit_rows(weights @ catalogue.taste[opens]) @ catalogue.taste[at].swapaxes(1, 2)
    together = np.log1p(100 * (weights / (totals + 1e-9)) @ market.co_opens.get(opens[:, :, None], at[:, None, :]))
    next_door = (market.home_area[opens][:, :, None] == market.home_area[at][:, None, :]) & is_other
    # Somebody after one cuisine opens a place that has it among others. Any place that shares one of them may do.
    wanted = catalogue.serves[opens] / (catalogue.serves[opens].sum(2, keepdims=True) + 1e-9)
    shared = (weights / (totals + 1e-9)) @ wanted @ catalogue.serves[at].swapaxes(1, 2)
    just = picks.of(batch.just_opened) * is_welcome
    return {
        "opened": np.log1p(picks.of(batch.opened)) * is_welcome,
        "just_opened": 1.0 * (just > 0),
        "just_opened_much": np.log1p(just),
        "opened_last": (~is_other[:, 0] & batch.is_just_opened[:, :1]) * is_welcome,
        "like_opened": np.log1p(totals[:, 0]) * browsed[:, 0],
        "like_just_opened": browsed[:, 1],
        "shares_just_opened": np.log1p(4 * shared[:, 1]),
        "opened_with": together[:, 0],
        "just_opened_with": together[:, 1],
        "by_opened": (weights[:, :1] / (totals[:, :1] + 1e-9) @ next_door)[:, 0],
        "browsing": np.log1p(totals[:, 1]),
    }
