"""What the rival knows of one city, from its listings, profiles, logs and requests. It never sees a `World`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
MEALS = {"breakfast": 5, "lunch": 11, "snacks": 16, "dinner": 19}
_KM_A_DEGREE = 111.2
_TASTES = ("order", "open", "search", "skip")
_RATINGS_WORTH, _ORDERS_WORTH = 2, 30  # How many it takes to believe half of a restaurant's own record.


@dataclass(frozen=True)
class Requests:
    """A day's requests in one city, at most one a person."""

    day: date
    rows: pd.DataFrame  # user_id, request_id, area, lat, lon and at.
    taps: pd.DataFrame  # The actions just before each, with its row's number as their index.
    allowed: Array  # (requests, restaurants): open, in range and within the diet.


@dataclass(frozen=True)
class Effect:
    """Each card adds `amounts` times the weights at `levels`. Both are (cards, n)."""

    size: int
    levels: Array
    amounts: Array


class CityRecord:
    def __init__(
        self,
        listings: pd.DataFrame,
        profiles: pd.DataFrame,
        cuisines: Sequence[str],
        starters: Sequence[Mapping[str, Any]],
    ) -> None:
        self.name, self.ids = listings.city.iloc[0], pd.Index(listings.restaurant_id)
        self._listings, self._profiles, self._users = listings, profiles, pd.Index(profiles.user_id)
        self._cuisines, self._areas = pd.Index(cuisines), pd.Index(profiles.area.unique())
        self._menus: list[str] = listings.menu_text.tolist()
        self._starters = [row for row in starters if row["city"] == self.name]
        self._serves, self._favourites = self._shares(listings.cuisines), self._shares(profiles.favourite_cuisines)
        self._price = np.log(listings.price.to_numpy(float) / listings.price.median())

        self._orders: pd.DataFrame | None = None
        self._last = np.full(len(profiles), -1)
        self._touched = {kind: np.zeros((len(profiles), len(listings)), bool) for kind in ("order", "open", "let_down")}
        self._tastes = {kind: np.zeros(self._favourites.shape) for kind in _TASTES}
        self._spent = np.zeros((2, len(profiles)))  # The places that each has opened, and the sum of their log prices.
        self.reputation = np.zeros((len(listings), 2))  # Ratings and cancellations, against the city's.

    def _shares(self, lists: pd.Series) -> Array:
        """(rows, cuisines). The nth cuisine of a list counts 1/n."""
        named = lists.reset_index(drop=True).str.split(",").explode()
        named = named[named.isin(self._cuisines)]
        shares = np.zeros((len(lists), len(self._cuisines)))
        shares[named.index, self._cuisines.get_indexer(named)] = 1 / (1 + named.groupby(level=0).cumcount())
        return np.asarray(shares / shares.sum(1, keepdims=True).clip(1))

    def _has_dish(self, dish: str) -> Array:
        return np.array([dish in menu for menu in self._menus])

    def _meanings(self, kind: str, taps: pd.DataFrame) -> Array:
        """(taps, cuisines): what each tap of one kind is about."""
        if kind in ("open", "order"):
            return np.asarray(self._serves[self.ids.get_indexer(taps.restaurant_id)])
        if kind == "skip":
            return np.asarray(taps.text.to_numpy()[:, None] == self._cuisines.to_numpy(), float)
        which, dishes = pd.factorize(taps.text)
        by_cuisine = (
            np.reshape([self._has_dish(dish) @ self._serves for dish in dishes], (-1, len(self._cuisines))) ** 2
        )
        return np.asarray((by_cuisine / by_cuisine.sum(1, keepdims=True).clip(1e-9))[which])

    def remember(self, orders: pd.DataFrame, actions: pd.DataFrame) -> None:
        """Adds a day's export. A later copy of an order replaces the earlier."""
        for kind in _TASTES[1:]:
            taps = actions[actions.kind == kind]
            np.add.at(self._tastes[kind], who := self._users.get_indexer(taps.user_id), self._meanings(kind, taps))
            if kind == "open":
                self._touched[kind][who, where := self.ids.get_indexer(taps.restaurant_id)] = True
                self._spent += [np.bincount(who, weights, len(self._users)) for weights in (None, self._price[where])]

        orders = pd.concat([self._orders, orders]).sort_values(["ordered_at", "updated_at"])
        self._orders = orders = orders.drop_duplicates("order_id", keep="last")
        who, where = self._users.get_indexer(orders.user_id), self.ids.get_indexer(orders.restaurant_id)
        is_cancelled = orders.status == "cancelled"
        self._last[who], self._touched["order"][who, where] = where, True
        self._touched["let_down"][who, where] = is_cancelled | (orders.rating <= 2)
        self._tastes["order"][:] = 0
        np.add.at(self._tastes["order"], who, self._meanings("order", orders))
        for column, (marks, worth) in enumerate([(orders.rating, _RATINGS_WORTH), (10 * is_cancelled, _ORDERS_WORTH)]):
            departures = (marks - marks.mean()).groupby(where)
            self.reputation[:, column] = (departures.sum() / (departures.count() + worth)).reindex(
                range(len(self.ids)), fill_value=0
            )

    def describe(self, requests: Requests, row: Array, place: Array) -> tuple[dict[str, Array], dict[str, Effect]]:
        """The features and effects of the cards that put restaurant `place` before request `row`."""
        rows, listings = requests.rows, self._listings
        users, meals = self._users.get_indexer(rows.user_id), np.digitize(rows["at"].dt.hour, [*MEALS.values()][1:])
        who, price, cell = users[row], self._price[place], row * len(self.ids) + place
        north, east = (rows[axis].to_numpy()[row] - listings[axis].to_numpy()[place] for axis in ("lat", "lon"))
        km = _KM_A_DEGREE * np.hypot(north, east * np.cos(np.radians(listings.lat.mean())))

        def match(cuisines: Array) -> Array:
            return np.asarray((cuisines @ self._serves.T).take(cell))

        now = {kind: np.zeros((len(rows), len(self._cuisines))) for kind in _TASTES[1:]}
        for kind, meanings in now.items():
            taps = requests.taps[requests.taps.kind == kind]
            meanings[taps.index] = self._meanings(kind, taps)
        opens = requests.taps[requests.taps.kind == "open"]
        opened, lingered = np.full(len(rows), -1), np.zeros(len(rows))
        opened[opens.index], lingered[opens.index] = self.ids.get_indexer(opens.restaurant_id), np.log1p(opens.seconds)
        is_opened, lingered = opened[row] == place, (lingered - 2.5)[row]
        seen, spent = self._spent[:, users] + [opened >= 0, (opened >= 0) * self._price[opened]]

        features = {
            "km": km / 3 - 1,
            "log_km": np.log((km + 0.5) / 3),
            "minutes": listings.delivery_minutes.to_numpy()[place] / 30 - 1,
            "price": price,
            "odd_price": np.abs(price) - 0.4,
            "price_gap": np.abs(price - (spent / (seen + 2))[row]) - np.abs(price),
            "both_veg": (self._profiles.diet == "veg").to_numpy()[who] & (listings.diet == "veg").to_numpy()[place],
            "favourite": match(self._favourites[users] > 0),
            "first_favourite": match(self._favourites[users]),
            "just_opened": is_opened,
            "lingered": is_opened * lingered,
            "lingered_on_its_like": match(now["open"]) * lingered,
            "last_order": self._last[who] == place,
            "starter": self._is_starter(requests, meals)[row, place],
            **{f"{kind}_now": match(meanings) for kind, meanings in now.items()},
            **{f"{kind}_here": grid[who, place] for kind, grid in self._touched.items()},
        }
        for kind, counts in self._tastes.items():
            user_counts = counts[users]
            features[f"{kind}_before"] = match(user_counts / (user_counts.sum(1, keepdims=True) + 2))

        kinds, main = len(self._cuisines), np.argsort(-self._serves, axis=1)[:, :2]
        cuisine, share = main[place], np.take_along_axis(self._serves, main, 1)[place]
        area = self._areas.get_indexer(rows.area)[row, None]
        age = (requests.day.year - self._profiles.birth_year.to_numpy()[who, None] - 35) / 10
        return features, {
            "restaurant": Effect(len(self.ids), place[:, None], np.ones((len(place), 1))),
            "city": Effect(kinds, cuisine, share),
            "area": Effect(len(self._areas) * kinds, area * kinds + cuisine, share),
            "meal": Effect(len(MEALS) * kinds, meals[row, None] * kinds + cuisine, share),
            "age": Effect(kinds, cuisine, share * age),
        }

    def _is_starter(self, requests: Requests, meals: Array) -> Array:
        """(requests, restaurants)"""
        named, listings, today = np.zeros(requests.allowed.shape, bool), self._listings, str(requests.day)
        for row in self._starters:
            if row.get("from", today) <= today <= row.get("until", today):
                asks = np.ones(len(meals), bool)
                for name, labels in ("area", requests.rows.area.to_numpy()), ("meal", np.array([*MEALS])[meals]):
                    asks &= labels == row.get(name, labels)
                fits = self._has_dish(row.get("dish", "")) & (listings.price <= row.get("max_price", np.inf))
                named |= np.outer(asks, fits & listings.cuisines.str.contains(row.get("cuisine", ""), regex=False))
        return named
