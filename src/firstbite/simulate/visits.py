"""A day of visits to a town's feed: who comes, what they would like, and the logs that they leave."""

from datetime import date

import numpy as np
import pandas as pd

from firstbite.features.arrays import Array
from firstbite.simulate.story import CUISINES, TIMEZONE
from firstbite.simulate.world import CUISINE_NAMES, World

CARDS = 8  # Those that reach the screen.
NO_CARD = -1
_ATTENTION = np.arange(1, CARDS + 1) ** -0.8
# The odds of ordering nothing from the feed, set so that about 6 visits in 100 to the big names convert.
_NOTHING = 55.0
_SEARCHING = 0.1  # The share of visits that end in an order found some other way.
_HOURLY = np.array([0] * 7 + [2, 4, 4, 3, 5, 9, 9, 5, 3, 4, 5, 5, 8, 10, 9, 5, 0])
_MEAL_PULL = np.array([kind.meals for kind in CUISINES.values()]).T
_DISHES = np.array([kind.dishes[0] for kind in CUISINES.values()])

Logs = dict[str, pd.DataFrame]


class Visits:
    """Every die is rolled before a feed is chosen, so that all feeds meet the same people with the same luck.

    Arrays and the index of each table go by visit. `regulars` is each person's last restaurant, or -1.
    `readiness` scales the odds of every order.
    """

    def __init__(self, world: World, day: date, regulars: Array, readiness: float = 1) -> None:
        self.world, self.day, self._regulars, self._readiness = world, day, regulars, readiness
        random, today = world.random, np.datetime64(day)
        keenness = world.appetite * (1.2 if day.weekday() >= 5 else 1)
        self.people = people = np.flatnonzero(
            (world.joined == today) | ((world.joined < today) & (random.random(len(keenness)) < keenness))
        )
        count, visit = len(people), np.arange(len(people))
        hour = random.choice(24, count, p=_HOURLY / _HOURLY.sum())
        cravings = world.taste[people] + _MEAL_PULL[np.digitize(hour, [11, 16, 19])]
        mood = (cravings + random.gumbel(size=cravings.shape)).argmax(1)
        cravings[visit, mood] += 1
        self.available = world.available(people, day, hour)
        self.liking = liking = np.where(self.available, world.liking(people, cravings, day), -np.inf)
        has_regular = regulars[people] >= 0
        liking[visit[has_regular], regulars[people][has_regular]] += 2

        # How an old-fashioned feed sees them: the big names nearby, with some rotation.
        self.renown = 2 * world.fame - 0.3 * world.distances(people) + random.gumbel(size=liking.shape)
        self._whim = random.gumbel(size=(count, CARDS + 1))
        self._would_search = self.available.any(1) & (random.random(count) < _SEARCHING * readiness)
        self._found, browsed = (liking + random.gumbel(size=(2, *liking.shape))).argmax(2)

        self.at = pd.Timestamp(day, tz=TIMEZONE) + pd.to_timedelta(hour * 3600 + random.integers(300, 3000, count), "s")
        self.rows = world.users.iloc[people][["user_id", "area", "lat", "lon"]].reset_index(drop=True)
        self.rows["request_id"] = [f"{world.town.name[:3].lower()}-{day:%m%d}-{n}" for n in visit]
        self._mishap, self._temper = random.random(count), random.normal(0, 0.7, count)
        self._delay = pd.to_timedelta(random.integers(60, 540, count), "s")
        self._would_rate = random.random(count) < 0.4

        # Before the feed, some people open a place they like, search for what they crave, or skip what they do not.
        before = self.rows[["user_id"]].assign(acted_at=self.at - pd.to_timedelta(random.integers(20, 280, count), "s"))
        seconds = dwell(liking[visit, browsed], random)
        disliked = (random.gumbel(size=cravings.shape) - cravings).argmax(1)
        self.actions = pd.concat(
            [
                before.assign(kind="open", restaurant_id=world.ids[browsed], seconds=seconds)[
                    self.available.any(1) & (random.random(count) < 0.3)
                ],
                before.assign(kind="search", text=_DISHES[mood])[random.random(count) < 0.15],
                before.assign(kind="skip", text=CUISINE_NAMES[disliked])[random.random(count) < 0.15],
            ]
        )

    def best(self, scores: Array) -> Array:
        """(visits, CARDS): the available restaurants with the highest scores."""
        cards = np.argsort(np.where(self.available, -scores, np.inf), axis=1)[:, :CARDS]
        return np.where(np.take_along_axis(self.available, cards, 1), cards, NO_CARD)

    def odds(self, cards: Array) -> Array:
        """(visits, CARDS): the odds of ordering from each card, against ordering from none."""
        liking = np.where(cards == NO_CARD, -np.inf, np.take_along_axis(self.liking, cards, 1))
        return np.asarray(np.exp(liking) * _ATTENTION * self._readiness / _NOTHING)

    def impressions(self, cards: Array) -> pd.DataFrame:
        row, place = np.nonzero(cards != NO_CARD)
        return self.rows.iloc[row].assign(
            restaurant_id=self.world.ids[cards[row, place]], shown_at=self.at[row], position=place + 1
        )

    def order(self, cards: Array) -> pd.DataFrame:
        """The orders that follow these cards. It updates `regulars`."""
        count = len(cards)
        place = (np.column_stack([self.odds(cards), np.ones(count)]) * np.exp(self._whim)).argmax(1)
        from_feed = place < CARDS
        chosen = np.where(from_feed, cards[np.arange(count), place.clip(max=CARDS - 1)], self._found)
        ordered = from_feed | self._would_search
        self._regulars[self.people[ordered]] = chosen[ordered]
        quality = self.world.quality[chosen]
        is_cancelled = self._mishap < 0.03 * np.exp(-quality)
        return self.rows.assign(
            order_id="order-" + self.rows.request_id,
            restaurant_id=self.world.ids[chosen],
            ordered_at=self.at + self._delay,
            status=np.where(is_cancelled, "cancelled", "delivered"),
            rating=np.where(~is_cancelled & self._would_rate, (4 + quality + self._temper).round().clip(1, 5), np.nan),
            request_id=self.rows.request_id.where(from_feed),
        )[ordered]


def dwell(liking: Array, random: np.random.Generator) -> Array:
    """The seconds spent on a restaurant's page."""
    return np.asarray(np.exp(2 + 0.4 * liking.clip(-5, 5) + random.normal(0, 0.5, liking.shape)).round())
