"""A day of visits to an old-fashioned feed that shows the big names nearby, and the logs that they leave."""

from datetime import date

import numpy as np
import pandas as pd

from firstbite.features.arrays import Array
from firstbite.simulate.story import CUISINES, TIMEZONE
from firstbite.simulate.world import NAMES, World

_CARDS = 8
_ATTENTION = np.arange(1, _CARDS + 1) ** -0.8
_LEAVING = 55.0  # The odds of ordering nothing from the feed, set so that about 6 visits in 100 convert.
_SEARCHING = 0.1  # The share of visits that end in an order found some other way.
_HOURLY = np.array([0] * 7 + [2, 4, 4, 3, 5, 9, 9, 5, 3, 4, 5, 5, 8, 10, 9, 5, 0])
_MEAL_PULL = np.array([kind.meals for kind in CUISINES.values()]).T


def simulate_day(world: World, day: date, regulars: Array) -> dict[str, pd.DataFrame]:
    """`regulars` is each person's last restaurant, or -1. It is updated."""
    random, today = world.random, np.datetime64(day)
    keenness = world.appetite * (1.2 if day.weekday() >= 5 else 1)
    people = np.flatnonzero(
        (world.joined == today) | ((world.joined < today) & (random.random(len(keenness)) < keenness))
    )
    count, visit = len(people), np.arange(len(people))
    hour = random.choice(24, count, p=_HOURLY / _HOURLY.sum())
    cravings = world.taste[people] + _MEAL_PULL[np.digitize(hour, [11, 16, 19])]
    mood = (cravings + random.gumbel(size=cravings.shape)).argmax(1)
    cravings[visit, mood] += 1
    available = world.available(people, day, hour)
    liking = np.where(available, world.liking(people, cravings), -np.inf)
    has_regular = regulars[people] >= 0
    liking[visit[has_regular], regulars[people][has_regular]] += 2

    old_score = 2 * world.fame - 0.3 * world.distances(people) + random.gumbel(size=liking.shape)
    cards = np.argsort(np.where(available, -old_score, np.inf), axis=1)[:, :_CARDS]
    is_shown = np.take_along_axis(available, cards, 1)
    pull = np.column_stack(
        [np.take_along_axis(liking, cards, 1) + np.log(_ATTENTION), np.full(count, np.log(_LEAVING))]
    )
    place = (pull + random.gumbel(size=pull.shape)).argmax(1)
    from_feed = place < _CARDS
    elsewhere = ~from_feed & available.any(1) & (random.random(count) < _SEARCHING)
    found, browsed = (liking + random.gumbel(size=(2, *liking.shape))).argmax(2)
    chosen = np.where(from_feed, cards[visit, place.clip(max=_CARDS - 1)], found)
    ordered = from_feed | elsewhere
    regulars[people[ordered]] = chosen[ordered]

    ids = world.restaurants.restaurant_id.to_numpy()
    at = pd.Timestamp(day, tz=TIMEZONE) + pd.to_timedelta(hour * 3600 + random.integers(300, 3000, count), "s")
    visits = world.users.iloc[people][["user_id", "area", "lat", "lon"]].reset_index(drop=True)
    visits["request_id"] = [f"{world.town.name[:3].lower()}-{day:%m%d}-{n}" for n in visit]
    row, position = np.nonzero(is_shown)
    impressions = visits.iloc[row].assign(
        restaurant_id=ids[cards[row, position]], shown_at=at[row], position=position + 1
    )
    is_cancelled = random.random(count) < 0.03 * np.exp(-world.quality[chosen])
    stars = (4 + world.quality[chosen] + random.normal(0, 0.7, count)).round().clip(1, 5)
    orders = visits.assign(
        order_id="order-" + visits.request_id,
        restaurant_id=ids[chosen],
        ordered_at=at + pd.to_timedelta(random.integers(60, 540, count), "s"),
        status=np.where(is_cancelled, "cancelled", "delivered"),
        rating=np.where(~is_cancelled & (random.random(count) < 0.4), stars, np.nan),
        request_id=visits.request_id.where(from_feed),
    )[ordered]

    # Before the feed, some people open a place they like, search for what they crave, or skip what they do not.
    before = visits[["user_id"]].assign(acted_at=at - pd.to_timedelta(random.integers(20, 280, count), "s"))
    dishes = np.array([kind.dishes[0] for kind in CUISINES.values()])
    seconds = np.exp(2 + 0.4 * liking[visit, browsed].clip(-5, 5) + random.normal(0, 0.5, count)).round()
    disliked = (random.gumbel(size=cravings.shape) - cravings).argmax(1)
    actions = [
        before.assign(kind="open", restaurant_id=ids[browsed], seconds=seconds)[
            available.any(1) & (random.random(count) < 0.3)
        ],
        before.assign(kind="search", text=dishes[mood])[random.random(count) < 0.15],
        before.assign(kind="skip", text=NAMES[disliked])[random.random(count) < 0.15],
    ]
    return {"impressions": impressions, "orders": orders, "actions": pd.concat(actions)}
