"""How often the 95% intervals of `firstbite metrics` hold the truth, in simulated cities where it is known.

Every city is a fresh draw from one world, so each is one trial. People differ widely in how often they visit, open,
order, cancel and praise, which is what makes their events alike. The files go through the real command.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

LAUNCH, DAY = pd.Timestamp("2027-03-01"), "2027-03-31"
CARDS, RESTAURANTS = 3, 30
SHARES = ("conversion_rate", "click_through_rate", "bounce_rate", "orders_per_view", "feed_order_share")


def simulate(cities, people, seed):
    """The input tables, and each metric over all the cities, taken from the draws themselves."""
    random, everyone = np.random.default_rng(seed), cities * people
    joined = random.uniform(0, 72, everyone)  # In hours after the launch.
    keenness = random.beta(1, 4, everyone)
    person = np.repeat(np.arange(everyone), random.geometric(1 / (2 + 10 * keenness)).clip(max=30))
    count, city = len(person), person // people
    hours = joined[person] + pd.Series(2 + random.exponential(12, count).clip(max=18)).groupby(person).cumsum().values
    shown = (RESTAURANTS * random.random(count) ** 2).astype(int)[:, None] + np.arange(CARDS)
    shown = city[:, None] * RESTAURANTS + shown % RESTAURANTS
    is_opened = random.random((count, CARDS)) < random.beta(1, 5, everyone)[person, None]
    from_feed = random.random(count) < keenness[person]
    is_placed = from_feed | (random.random(count) < random.beta(1, 6, everyone)[person])
    card = random.integers(CARDS, size=count)
    is_cancelled = is_placed & (random.random(count) < random.beta(1, 9, everyone)[person])
    is_delivered, is_explored = is_placed & ~is_cancelled, from_feed & (card == 1)
    stars = 1 + random.binomial(4, random.beta(4, 1.2, everyone)[person])

    at = LAUNCH + pd.to_timedelta(np.round(3600 * hours), "s")
    visits = pd.DataFrame({"request_id": np.arange(count), "user_id": person, "at": at})
    cards = visits.loc[visits.index.repeat(CARDS)].assign(
        restaurant_id=shown.ravel(), position=np.tile(np.arange(CARDS) + 1, count)
    )
    restaurants = np.arange(cities * RESTAURANTS)
    tables = {
        "cities": pd.DataFrame({"city": np.arange(cities), "timezone": "UTC", "launch_date": f"{LAUNCH:%F}"}),
        "restaurants": pd.DataFrame({"restaurant_id": restaurants, "city": restaurants // RESTAURANTS}),
        "users": pd.DataFrame({"user_id": np.arange(everyone)}).assign(
            city=lambda rows: rows.user_id // people,
            signed_up_at=LAUNCH + pd.to_timedelta(np.round(3600 * joined), "s"),
        ),
        "impressions": cards.assign(shown_at=cards["at"], source=np.where(cards.position == 2, "explore", "popular")),
        "actions": cards.assign(acted_at=cards["at"], kind="open")[is_opened.ravel()],
        "orders": visits.assign(
            order_id=visits.request_id,
            restaurant_id=shown[np.arange(count), card],
            ordered_at=at + pd.to_timedelta(np.where(from_feed, 0, 90), "min"),  # Too late to be the feed's.
            status=np.where(is_cancelled, "cancelled", "delivered"),
            rating=np.where(is_delivered, stars, 0),
        )[is_placed],
    }

    times = pd.Series(hours + 1.5 * ~from_feed)[is_delivered].groupby(person[is_delivered])
    first, second = times.min(), pd.Series(times.nth(1).values, person[times.nth(1).index])
    wait, converted = first - joined[first.index], from_feed & is_delivered
    is_mature = first + 168 < 31 * 24
    truths = {
        "first_order_rate": (wait <= 168).sum() / everyone,
        "time_to_first_order": wait[wait <= 168].mean(),
        "second_order_rate": ((second - first) <= 168)[is_mature].mean(),
        "conversion_rate": converted.mean(),
        "orders_per_visit": converted.mean(),
        "orders_per_view": converted.mean() / CARDS,
        "click_through_rate": is_opened.mean(),
        "bounce_rate": (~is_opened.any(1) & ~from_feed).mean(),
        "feed_order_share": from_feed[is_delivered].mean(),
        "exploration_rating": stars[is_explored & is_delivered].mean(),
        "exploration_cancellation_rate": is_cancelled[is_explored].mean(),
        "rating": stars[is_delivered].mean(),
        "cancellation_rate": is_cancelled[is_placed].mean(),
    }
    return tables, truths


def coverage(cities, people, seed=0):
    """By metric: the share of cities whose interval holds the truth, and the same for the textbook interval."""
    tables, _ = simulate(cities, people, seed)
    _, truths = simulate(1, 300_000, seed + 1)
    with TemporaryDirectory() as folder:
        Path(folder, "firstbite.toml").write_text('[input]\ntimezone = "UTC"\n')
        for name, rows in tables.items():
            rows.to_parquet(Path(folder, f"{name}.parquet"), index=False)
        command = [sys.executable, "-m", "firstbite", "metrics", "--input", folder, "--date", DAY, "--json"]
        found = pd.DataFrame(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
    found = found[found.city.str.isdecimal() & (found.group == "all") & found.metric.isin(truths)]
    truth = found.metric.map(truths)
    shares = found[found.metric.isin(SHARES)]
    error = np.sqrt(shares.value * (1 - shares.value) / shares["count"])
    covers = {
        "firstbite": (found.low <= truth) & (truth <= found.high),
        "events as independent": (shares.value - truth[shares.index]).abs() <= 1.96 * error,
    }
    return pd.DataFrame(covers).astype(float).groupby(found.metric, sort=False).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=int, default=1000)
    parser.add_argument("--people", type=int, default=200)
    arguments = parser.parse_args()
    print(f"Simulated: {arguments.cities:,} cities of {arguments.people:,} people")
    print(coverage(arguments.cities, arguments.people).to_string(float_format="{:.1%}".format, na_rep=""))
