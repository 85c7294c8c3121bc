"""A town's restaurants and people. The pipeline gets their listings and profiles, and never their hidden values."""

import zlib
from datetime import date, timedelta

import numpy as np
import pandas as pd

from firstbite.features.arrays import Array, kilometres, points
from firstbite.simulate.story import CUISINES, TIMEZONE, Town

_HOURS = {"07:00-23:00": (7, 23), "11am to 11pm": (11, 23), "07:00-15:00": (7, 15), "4pm to 12midnight": (16, 24)}
_STYLES = ("Kitchen", "House", "Corner", "Express", "Junction", "Point")
_DISCOUNTS = (0, 0, 0, 0.1, 0.2, 0.4)
DISCOUNT_PULL = 3.0  # In log odds for the whole price, so 20% off makes an order 1.8 times as likely.
CUISINE_NAMES = np.array(list(CUISINES))


class World:
    def __init__(self, town: Town, first_day: date, last_day: date, scale: float, seed: int) -> None:
        self.town, self.first_day, self.last_day = town, first_day, last_day
        self._seed = [seed, zlib.crc32(town.name.encode())]
        self.random = np.random.default_rng(self._seed)
        turn = np.arange(len(town.areas)) * 2.4
        spread = 0.017 * np.sqrt(np.arange(len(town.areas)))
        self._centres = np.stack([town.lat + spread * np.sin(turn), town.lon + spread * np.cos(turn)], 1)
        self._local = np.array([town.local_taste.get(name, 0) for name in CUISINES])
        self._make_restaurants(max(20, round(town.restaurants * scale)))
        self._make_people(round(town.people * scale))

    def _places(self, count: int) -> tuple[Array, pd.DataFrame]:
        area = self.random.integers(len(self.town.areas), size=count)
        lat, lon = (self._centres[area] + self.random.normal(0, 0.006, (count, 2))).round(5).T
        return area, pd.DataFrame(
            {"city": self.town.name, "area": np.array(self.town.areas)[area], "lat": lat, "lon": lon}
        )

    def _make_restaurants(self, count: int) -> None:
        random, kinds = self.random, list(CUISINES.values())
        supply = np.exp(self._local) / np.exp(self._local).sum()
        main, side = random.choice(len(kinds), (2, count), p=supply)
        side = np.where(random.random(count) < 0.4, side, main)
        self.serves = np.zeros((count, len(kinds)))
        np.add.at(self.serves, (np.arange(count), main), 0.7)
        np.add.at(self.serves, (np.arange(count), side), 0.3)
        is_veg = random.random(count) < np.array([kind.veg_share for kind in kinds])[main]
        is_early = np.array([kind.meals[0] for kind in kinds])[main] > 0
        hours = np.where(is_early, random.choice([0, 0, 2], count), random.choice([0, 1, 1, 1, 3], count))
        self.opens, self.closes = np.array(list(_HOURS.values()))[hours].T
        start = max(self.first_day, self.town.launch_date)
        joins = random.integers((self.last_day - start).days + 1, size=count).astype("m8[D]")
        is_late = random.random(count) < 0.08
        self.listed = np.where(is_late, np.datetime64(start) + joins, np.datetime64(self.town.launch_date))
        self.quality = random.normal(0, 0.6, count)  # No listing reveals it.
        self.fame = 0.4 * self.quality + random.normal(0, 0.6, count) - 1.5 * is_late

        self.restaurants = self._places(count)[1].assign(
            restaurant_id=[f"{self.town.name[:3].lower()}-r{n:03d}" for n in range(count)],
            name=[f"{kinds[m].dishes[n % 3].title()} {_STYLES[n % 6]} {n}" for n, m in enumerate(main)],
            cuisines=[",".join(dict.fromkeys(CUISINE_NAMES[[m, s]])) for m, s in zip(main, side, strict=True)],
            menu_text=[
                ", ".join(dict.fromkeys(kinds[m].dishes + kinds[s].dishes[:1])) for m, s in zip(main, side, strict=True)
            ],
            price=(np.array([kind.price for kind in kinds])[main] * random.lognormal(0, 0.3, count)).round(-1),
            diet=np.where(is_veg, "veg", np.where(random.random(count) < 0.25, "non_veg", "mixed")),
            opening_hours=np.array(list(_HOURS))[hours],
            delivery_km=random.choice([5, 7, 9], count),
            delivery_minutes=random.integers(20, 50, count),
            listed_at=np.where(is_late, self.listed.astype(str), ""),
        )
        self.ids: Array = self.restaurants.restaurant_id.to_numpy()

    def _make_people(self, count: int) -> None:
        random = self.random
        area, places = self._places(count)
        age = random.integers(18, 56, count)
        youth = np.outer((36 - age) / 12, [kind.youth for kind in CUISINES.values()])
        by_area = random.normal(0, 0.35, (len(self.town.areas), len(CUISINES)))[area]
        self.taste = 0.6 * self._local + youth + by_area + random.normal(0, 0.9, youth.shape)
        self.budget = np.log(230) + random.normal(0, 0.35, count)
        self.is_veg = random.random(count) < 0.3
        self.appetite = random.gamma(2, self.town.daily_visits / 2, count).clip(max=0.9)
        if self.town.launch_date >= self.first_day:
            joins = np.datetime64(self.town.launch_date) + random.exponential(12, count).astype(int).astype("m8[D]")
        else:
            start = self.first_day - timedelta(2 * (self.last_day - self.first_day).days)
            joins = np.datetime64(start) + random.integers((self.last_day - start).days + 1, size=count).astype("m8[D]")
        self.joined = joins
        stated = np.argsort(-self.taste - random.normal(0, 0.6, youth.shape), axis=1)
        answers = np.where(random.random(count) < 0.6, random.integers(1, 4, count), 0)
        self.users = places.assign(
            user_id=[f"{self.town.name[:3].lower()}-u{n:05d}" for n in range(count)],
            signed_up_at=joins.astype(str),
            diet=np.where(self.is_veg, "veg", "non_veg"),
            favourite_cuisines=[",".join(CUISINE_NAMES[row[:n]]) for row, n in zip(stated, answers, strict=True)],
            gender=random.choice(["female", "male"], count),
            birth_year=self.first_day.year - age,
        )

    def calendar_row(self) -> pd.DataFrame:
        row = {"city": self.town.name, "timezone": TIMEZONE, "launch_date": self.town.launch_date}
        return pd.DataFrame([row | {"expected_daily_visits": round(len(self.users) * self.town.daily_visits / 1.3)}])

    def offers(self, day: date) -> dict[str, Array]:
        """Returns the day's further columns of the listings: `discount`, and `noise`, which nobody responds to."""
        if self.town.discounts == "none":
            return {}
        random = np.random.default_rng([*self._seed, day.toordinal() if self.town.discounts == "daily" else 1])
        return {"discount": random.choice(_DISCOUNTS, len(self.ids)), "noise": random.normal(0, 100, len(self.ids))}

    def listings(self, day: date) -> pd.DataFrame:
        """Returns the restaurants table for serving that day."""
        return self.restaurants.assign(**self.offers(day))[self.listed <= np.datetime64(day)]

    def profiles(self, day: date) -> pd.DataFrame:
        """The users table as it stands at the end of the day."""
        return self.users.drop(columns=["lat", "lon"])[self.joined <= np.datetime64(day)]

    def distances(self, people: Array) -> Array:
        homes = self.users.iloc[people]
        return kilometres(points(homes.lat, homes.lon), points(self.restaurants.lat, self.restaurants.lon))

    def available(self, people: Array, day: date, hour: Array) -> Array:
        is_open = (self.opens <= hour[:, None]) & (hour[:, None] < self.closes) & (self.listed <= np.datetime64(day))
        suits = ~(self.is_veg[people, None] & (self.restaurants.diet == "non_veg").to_numpy())
        return np.asarray(is_open & suits & (self.distances(people) <= self.restaurants.delivery_km.to_numpy()))

    def liking(self, people: Array, cravings: Array, day: date) -> Array:
        """(visits, restaurants): the hidden pull of each restaurant, as log odds."""
        price_gap = np.abs(np.log(self.restaurants.price.to_numpy()) - self.budget[people, None])
        waiting = 0.2 * self.distances(people) + 0.015 * self.restaurants.delivery_minutes.to_numpy()
        pull = self.quality + DISCOUNT_PULL * self.offers(day).get("discount", 0)
        return np.asarray(cravings @ self.serves.T + pull - 0.8 * price_gap - waiting)
