"""A snapshot's views, opens and orders, as the streams that appeal is fitted to."""

import numpy as np
import pyarrow as pa

from firstbite.features.arrays import Array, numbers, places, scatter
from firstbite.features.market import Geography
from firstbite.posterior.appeal import Appeal, Stream
from firstbite.posterior.gravity import Gravity
from firstbite.posterior.lifts import rescaled, shrunk

_EVENTS = ("viewed_orders", "orders", "viewed_opens", "opens")
_KINDS = {name: place for place, name in enumerate(("views", "cards", *_EVENTS))}
_OPEN_WORTH = 0.5  # In orders, as evidence about an area, a meal or a change.
_TREND_ORDERS = 20
_BARELY_LISTED = 0.1
SHUT = 0.02  # Listed hours are not always kept.


class Tallies:
    """The streams of events that a city has, with the chances that each restaurant had in them."""

    def __init__(self, geography: Geography, rows: pa.Table, gravity: Gravity, listed: Array, lately: Array) -> None:
        catalogue = geography.catalogue
        self.shape = len(geography.area_keys), len(catalogue.meals), len(catalogue)
        indexes = {"area_key": geography.area_keys, "meal": catalogue.meals, "restaurant_id": catalogue.index}
        at, kind = [places(rows, name, index) for name, index in indexes.items()], places(rows, "kind", _KINDS)
        amounts, fresh = numbers(rows, "amount"), numbers(rows, "fresh")

        def tally(name: str) -> tuple[Array, Array]:
            is_kind = kind == _KINDS[name]
            grid = scatter(self.shape, tuple(axis[is_kind] for axis in at), amounts[is_kind])
            return grid, np.bincount(at[2][is_kind], fresh[is_kind], len(catalogue))

        self.streams: list[Stream] = []
        self._fresh: list[tuple[Array, Array]] = []  # Each stream's fresh events, and the fresh part of its chances.
        views, fresh_views = tally("views")
        # A card is taken up once at most. Against those passed over, counts give odds, which do not level off.
        by_restaurant = {name: np.bincount(at[2], amounts * (kind == n), len(catalogue)) for name, n in _KINDS.items()}
        taken_up = (by_restaurant["viewed_orders"] + by_restaurant["viewed_opens"]) / (by_restaurant["cards"] + 10)
        passed_over = np.maximum(1 - taken_up, 0.2).astype(np.float32)
        # A place that was opened has been on offer, also where no order shows it.
        listed = np.maximum(listed, _BARELY_LISTED * (by_restaurant["opens"] > 0))
        is_open = catalogue.open_share(catalogue.meal_of_hour).T.astype(np.float32) + SHUT
        for name in (name for name in _EVENTS if _KINDS[name] in kind):
            events, fresh_events = tally(name)
            if is_viewed := name.startswith("viewed"):
                # A view and its order may name different areas, so each event brings the view that it had.
                chances, fresh_part = np.maximum(views, events) * passed_over, fresh_views / (views.sum((0, 1)) + 1e-9)
            else:
                chances, fresh_part = (
                    gravity.closeness.astype(np.float32)[:, None] * is_open * listed,
                    lately / (listed + 1e-9),
                )
                chances *= events.sum(2, keepdims=True) / ((chances @ gravity.mass)[..., None] + 1e-30)
            self.streams.append(Stream(events, chances, name.endswith("opens"), is_viewed))
            self._fresh.append((fresh_events, fresh_part))
        self._worths = [_OPEN_WORTH if stream.is_opens else 1 for stream in self.streams]

    def in_orders(self, by_stream: list[Array]) -> Array:
        total = np.zeros(self.shape, np.float32)
        for worth, values in zip(self._worths, by_stream, strict=True):
            total += worth * values
        return total

    def trend(self, appeal: Appeal, half_life_days: float | None) -> Array:
        """How much better or worse each restaurant has done in the last few days than its appeal would have it."""
        seen, due = np.zeros((2, self.shape[2]))
        for worth, stream, (events, part), expected in zip(
            self._worths, self.streams, self._fresh, appeal.expected, strict=True
        ):
            # Against its own longer record, or a large restaurant's small misfit would pass for a change.
            usual = (expected.sum((0, 1)) + stream.events.sum((0, 1))) / 2
            seen, due = seen + worth * events, due + worth * rescaled(usual * part, events)
        # Whoever sets a long half-life does not want the last few days to count for more.
        return shrunk(seen, due, _TREND_ORDERS * max(1, (half_life_days or 0) / 28))
