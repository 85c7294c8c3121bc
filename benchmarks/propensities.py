"""Serves many feeds from a simulated launch, and compares what is observed with the plan and the logged propensities.

    uv run python benchmarks/propensities.py STORE [FEEDS]

STORE is the one that `firstbite demo` leaves.
"""

import sys
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import numpy as np
from scipy import stats

from firstbite import Client
from firstbite.simulate.story import NEW_TOWN


def main(store: str, feeds: int) -> None:
    client = Client(store)
    release = client.release(NEW_TOWN.name)
    day = release.manifest.date + timedelta(1)
    city, asked = release.manifest.city, {"city": NEW_TOWN.name, "at": f"{day}T13:00:00"}
    print(f"Policy: {city.exploration.policy}. Planned share: {city.exploration_share(day)}")
    near = next(one for one in release.market.catalogue.restaurants if one.area == "Patia" and one.lat and one.lon)
    requests = {
        "A vegetarian in an area": {"area": "Patia", "diet": "veg"},
        "At a point, with a favourite": {"lat": near.lat + 0.002, "lon": near.lon, "favourite_cuisines": ["Biryani"]},
    }
    for name, fields in requests.items():
        print(f"\n{name}")
        tally(client, asked | fields, feeds, city.exploration.first_slot)


def tally(client: Client, asked: dict[str, object], feeds: int, first_slot: int) -> None:
    slots, most, broken, random_places = 0, 0, 0, []
    # The pool and its chances depend on how many slots a feed has, so each kind of feed is tallied by itself.
    counts: dict[tuple[str, ...], Counter[tuple[str, float]]] = {}
    for number in range(feeds):
        items = client.feed(asked | {"request_id": str(number)})["items"]
        places = [place for place, item in enumerate(items) if item["source"] in ("explore", "random")]
        slots, most = slots + len(places), max(most, len(places))
        broken += any(place + 1 < first_slot for place in places) or any(b - a == 1 for a, b in pairwise(places))
        kind = tuple(sorted(items[place]["source"] for place in places))
        for item in (items[place] for place in places):
            if item["source"] == "explore":
                counts.setdefault(kind, Counter())[item["restaurant_id"], item["propensity"]] += 1
            else:
                random_places.append((item["candidates"].index(item["restaurant_id"]) + 0.5) / len(item["candidates"]))

    print(f"Share: {slots / feeds / 10:.4f}")
    print(f"Most slots in a feed: {most}. Feeds with a slot before position {first_slot} or two in a row: {broken}")
    evenness = stats.kstest(random_places, "uniform").pvalue
    print(f"Random slice: {len(random_places) / feeds:.4f} of feeds, p = {evenness:.2f}")
    for kind, picks in counts.items():
        observed, logged = np.array(list(picks.values())), np.array([chance for _, chance in picks])
        is_common = logged * observed.sum() >= 5
        cells = [
            np.append(x[is_common], observed.sum() - x[is_common].sum()) for x in (observed, logged * observed.sum())
        ]
        gap, fit = (
            np.abs(observed / observed.sum() - logged).max(),
            stats.chisquare(cells[0] + 1e-9, cells[1] + 1e-9).pvalue,
        )
        print(f"{' + '.join(kind)}: {observed.sum():,} picks, largest gap to the propensity {gap:.4f}, p = {fit:.2f}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100_000)
