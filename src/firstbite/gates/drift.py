"""Compares a staged release's catalogue and totals with the live release's."""

import math
from statistics import median
from typing import Any

from firstbite.client.release import Release
from firstbite.store.formats import Manifest, Restaurant


def change_score(changed: int, total: int) -> float:
    """Returns 1 or more where too many changed for one night: a tenth and at least three, or both of two."""
    return round(changed / max(2, min(total, max(3, math.ceil(total / 10)))), 3)


def profile_drift(staged: Release, live: Release) -> dict[str, Any]:
    """Returns the measures of what changed between the two releases."""
    new, old = (
        {restaurant.restaurant_id: restaurant for restaurant in release.market.catalogue.restaurants}
        for release in (staged, live)
    )
    both = [(old[restaurant], new[restaurant]) for restaurant in old if restaurant in new]
    drift = _totals(staged.manifest, live.manifest) | _kept("restaurants", len(both), len(old), slack=5)
    drift |= _diets(both, are_lost=drift["diets_kept"] < 0.5)
    if ratios := [now.delivery_km / was.delivery_km for was, now in both if now.delivery_km and was.delivery_km]:
        drift["range_ratio"] = median(ratios)
    return drift


def _totals(staged: Manifest, live: Manifest) -> dict[str, Any]:
    new, old = staged.totals, live.totals
    drift: dict[str, Any] = {}
    slacks = {"diets": 5, "opening_hours": 5, "ranges": 5}
    if (staged.date - live.date).days <= 7:  # These cover four weeks, and compare only while those mostly overlap.
        slacks |= {"orders": 20, "views": 500}
    for name, slack in slacks.items():
        drift |= _kept(name, getattr(new, name), getattr(old, name), slack)
    if new.median_price and old.median_price:
        drift["price_ratio"] = new.median_price / old.median_price
    return drift


def _kept(name: str, now: int, before: int, slack: int) -> dict[str, Any]:
    """Returns both counts and their ratio. The slack keeps a small city's changes from looking like a loss."""
    return {name: now, f"live_{name}": before, f"{name}_kept": round((now + slack) / (before + slack), 3)}


def _diets(both: list[tuple[Restaurant, Restaurant]], *, are_lost: bool) -> dict[str, Any]:
    """Counts the restaurants that vegetarians would gain or lose. A column that is gone has a check of its own."""
    pairs = [(was.diet, now.diet) for was, now in both if was.diet and (now.diet or not are_lost)]
    flipped = sum((was == "non_veg") != (now == "non_veg") for was, now in pairs)
    return {
        "diets_flipped": flipped,
        "diets_flipped_score": change_score(flipped, sum(was == "non_veg" for was, _ in pairs)),
    }
