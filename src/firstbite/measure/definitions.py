"""The cold-start metrics: what each is called, needs and is split by. sql/metrics/ counts them."""

import math
from dataclasses import dataclass
from typing import Literal

USERS = ("new_users", "returning_users")
RESTAURANTS = ("new_restaurants", "established_restaurants")
SHELF = "shelf:"  # A shelf's group is this and its name.

# By the has_ columns of sql/metrics/metric_inputs.sql.
MISSING = {
    "signups": "no sign-up times",
    "orders": "no orders",
    "ratings": "no ratings",
    "cancellations": "no cancelled orders in the export",
    "impressions": "no impression log",
    "sources": "no source in the impression log",
    "opens": "no opens in the actions log",
}
_FORMATS = {
    "count": "{:,.0f}", "share": "{:.1%}", "rare": "{:.2%}", "ratio": "{:.3f}", "hours": "{:.1f} h", "stars": "{:.2f}",
}  # fmt: skip


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    counted: str  # What `count` counts.
    needs: tuple[str, ...]
    splits: tuple[str, ...] = (*USERS, *RESTAURANTS)
    kind: Literal["count", "share", "rare", "ratio", "hours", "stars"] = "share"
    is_higher_better: bool = True

    @property
    def highest(self) -> float:
        return {"ratio": math.inf, "hours": 7 * 24, "stars": 5}.get(self.kind, 1)

    @property
    def counts_events(self) -> bool:
        return self.kind not in ("hours", "stars")

    def show(self, value: float) -> str:
        return _FORMATS[self.kind].format(value)


_FEED, _EXPLORED = ("impressions", "orders"), ("impressions", "sources", "orders")
# These are exact, so they have no interval. Each is a field of measure.trade.Trade.
COUNTS = {
    "signups": Metric("Sign-ups", "People who signed up.", "sign-ups", ("signups",), (), "count"),
    "visits": Metric("Visits", "Looks at the restaurants in the app.", "visits", ("impressions",), (), "count"),
    "orders": Metric("Orders", "Delivered orders, from the feed or not.", "orders", (), (), "count"),
}
RATES = {
    "first_order_rate": Metric(
        "First-order rate", "People who order within 7 days of signing up.", "sign-ups", ("signups", "orders"), ()
    ),
    "time_to_first_order": Metric(
        "Time to first order", "The average wait, among those who order within 7 days.", "people",
        ("signups", "orders"), (), "hours", is_higher_better=False,
    ),
    "second_order_rate": Metric(
        "Second-order rate", "People who order again within 7 days of their first order.", "people", ("orders",),
        RESTAURANTS,
    ),
    "new_restaurant_coverage": Metric(
        "New-restaurant coverage", "New restaurants that reach their target of views in time.", "restaurants",
        ("impressions",), (),
    ),
    "conversion_rate": Metric("Conversion", "Visits that end in an order from the feed.", "visits", _FEED, USERS),
    "orders_per_visit": Metric(
        "Orders per visit", "Orders from the feed, for each visit to it.", "visits", _FEED, USERS, "ratio"
    ),
    "orders_per_view": Metric(
        "Orders per view", "Orders, as a share of the restaurant cards seen.", "views", _FEED, kind="rare"
    ),
    "click_through_rate": Metric(
        "Click-through", "Restaurant cards that are opened once seen.", "views", ("impressions", "opens")
    ),
    "bounce_rate": Metric(
        "Bounce rate", "Visits with nothing opened and nothing ordered.", "visits", (*_FEED, "opens"), USERS,
        is_higher_better=False,
    ),
    "feed_order_share": Metric("Feed's share of orders", "Orders that came through the feed.", "orders", _FEED),
    "exploration_rating": Metric(
        "Rating, exploration", "Stars on orders that came through exploration.", "ratings", (*_EXPLORED, "ratings"),
        kind="stars",
    ),
    "exploration_cancellation_rate": Metric(
        "Cancellations, exploration", "Orders through exploration that were cancelled.", "orders",
        (*_EXPLORED, "cancellations"), is_higher_better=False,
    ),
    "rating": Metric("Rating, all orders", "Stars on any order.", "ratings", ("orders", "ratings"), kind="stars"),
    "cancellation_rate": Metric(
        "Cancellations, all orders", "Orders that were cancelled.", "orders", ("orders", "cancellations"),
        is_higher_better=False,
    ),
}  # fmt: skip
METRICS = COUNTS | RATES
HEADLINES = (*COUNTS, "conversion_rate")
