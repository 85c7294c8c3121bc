"""How a city's restaurants are doing: what sells, what does not, and whether the new ones are being seen."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firstbite.config import Exploration
from firstbite.store.formats import Manifest, Newcomer

State = Literal["paused", "starved", "behind", "on track", "exploring"]
_GRACE_DAYS = 3  # A restaurant may have been listed late on its first day, and gets slots only from the next.
_BEST_SELLERS = 10
_FAIR_CHANCE = 1  # The orders that the average restaurant gets from its views, before having none means anything.


class Sales(NamedTuple):
    """A row of sql/report/report_restaurants.sql."""

    restaurant_id: str
    name: str
    area: str | None = None
    is_closed: bool = False
    views: int | None = None
    orders: int = 0
    usual_orders: float = 0
    cancelled: int | None = None
    rating: float | None = None


@dataclass(frozen=True)
class Standing:
    """A new restaurant. Its views count from its listing, and its sales are those of the report's period."""

    sales: Sales
    state: State
    paused_for: str | None
    age_days: int
    views: int | None
    views_due: int


def best_sellers(restaurants: Iterable[Sales]) -> list[Sales]:
    selling = (sales for sales in restaurants if sales.orders)
    return sorted(selling, key=lambda sales: (-sales.orders, sales.restaurant_id))[:_BEST_SELLERS]


def unsold(restaurants: Iterable[Sales], blocked: Collection[str]) -> list[Sales]:
    """Returns those with no order from views that should have brought one, the surest cases first."""
    passed_over = (
        sales
        for sales in restaurants
        if not (sales.orders or sales.is_closed or sales.restaurant_id in blocked)
        and sales.usual_orders >= _FAIR_CHANCE
    )
    return sorted(passed_over, key=lambda sales: (-sales.usual_orders, sales.restaurant_id))


def standings(manifest: Manifest, newcomers: Iterable[Newcomer], sales: Mapping[str, Sales]) -> list[Standing]:
    """Furthest behind first."""
    has_views, rows = manifest.totals.views > 0, []
    for newcomer in newcomers:
        key, due = newcomer.restaurant_id, _views_due(manifest.city.exploration, newcomer)
        views = newcomer.views if has_views else None
        state = _state(newcomer, due, has_views)
        rows.append(
            Standing(sales.get(key, Sales(key, key)), state, newcomer.paused_for, newcomer.age_days, views, due)
        )
    return sorted(rows, key=lambda row: ((row.views or 0) - row.views_due, row.sales.restaurant_id))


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
