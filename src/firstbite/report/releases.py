"""What a city's release says about its new restaurants and its starter lists."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from firstbite.client.release import Release
from firstbite.config import Exploration
from firstbite.store.formats import Newcomer

State = Literal["paused", "starved", "behind", "on track", "exploring"]
_GRACE_DAYS = 3  # A restaurant may have been listed late on its first day, and gets slots only from the next.


@dataclass(frozen=True)
class Standing:
    """How a new restaurant is doing. The orders, cancellations and rating are of the report's period."""

    restaurant_id: str
    name: str
    area: str | None
    state: State
    paused_for: str | None
    age_days: int
    views: int | None
    views_due: int
    orders: int = 0
    cancelled: int | None = None
    rating: float | None = None


def standings(release: Release, blocked: Collection[str], trade: Mapping[str, Mapping[str, Any]]) -> list[Standing]:
    """Furthest behind first."""
    plan, catalogue = release.manifest.city.exploration, release.market.catalogue
    newcomers = [one for one in release.explorer.newcomers.values() if one.restaurant_id not in blocked]
    has_views = release.manifest.totals.views > 0
    found = []
    for one in newcomers:
        listing, due = catalogue.restaurants[catalogue.index[one.restaurant_id]], _views_due(plan, one)
        found.append(
            Standing(
                one.restaurant_id,
                listing.name or one.restaurant_id,
                listing.area,
                _state(one, due, has_views),
                one.paused_for,
                one.age_days,
                one.views if has_views else None,
                due,
                **trade.get(one.restaurant_id, {}),
            )
        )
    return sorted(found, key=lambda one: ((one.views or 0) - one.views_due, one.restaurant_id))


def _views_due(plan: Exploration, newcomer: Newcomer) -> int:
    return round(plan.floor_views * min(1, newcomer.age_days / plan.floor_days))


def _state(newcomer: Newcomer, due: int, has_views: bool) -> State:
    if newcomer.state == "paused":
        return "paused"
    if not has_views:
        return "exploring"
    if newcomer.views < due / 2 and newcomer.age_days >= _GRACE_DAYS:
        return "starved"
    return "behind" if newcomer.views < due else "on track"


def hand_over(release: Release, served: date) -> dict[str, dict[str, float | None]]:
    """By area and meal, the part that local orders play in a new user's feed. None with no starter list."""
    market, starters = release.market, release.starters
    parts = {
        market.area_names[area] or "Whole city": {
            name: 1 - starters.strength(area, meal) if starters.rows_in_force(area, meal, served) else None
            for name, meal in market.catalogue.meals.items()
        }
        for area in range(1, len(market.area_names)) or range(1)
    }
    return parts if any(part is not None for meals in parts.values() for part in meals.values()) else {}
