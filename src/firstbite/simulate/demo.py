"""The demo: two weeks of a small closed-loop launch, with some of the feeds that it served."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

from firstbite.client import Client
from firstbite.config import Settings
from firstbite.simulate.launch import make_world, simulate_launch
from firstbite.simulate.outcome import Run
from firstbite.simulate.story import LAUNCH, NEW_TOWN
from firstbite.store.reports import report_path

_RUN = Run(policy="firstbite", seed=0, days=14, scale=0.2)
_EVE, _LAST_DAY = LAUNCH - timedelta(1), _RUN.last_day
_FEEDS: dict[date, list[tuple[str, int, dict[str, Any]]]] = {
    _EVE: [
        ("a new veg user in Patia at 08:00", 8, {"area": "Patia", "diet": "veg"}),
        ("a new user in Patia at 20:00 who likes biryani", 20, {"area": "Patia", "favourite_cuisines": ["Biryani"]}),
        ("a new user in Sahid Nagar at 13:00", 13, {"area": "Sahid Nagar"}),
    ],
    _LAST_DAY: [
        ("a new user in Sahid Nagar at 13:00", 13, {"area": "Sahid Nagar"}),
        ('the same user after searching for "noodles"', 13, {"area": "Sahid Nagar", "recent_searches": ["noodles"]}),
    ],
}


def run_demo(folder: Path, settings: Settings) -> None:
    print("All of this demo's data is simulated: no restaurant, person or order in it is real.", flush=True)
    orders = simulate_launch(_RUN, folder, settings).rates["orders_per_visit"]
    store, restaurants = folder / "store", make_world(_RUN).restaurants.set_index("restaurant_id")
    for day, feeds in _FEEDS.items():
        client, served = Client(store, date=day), day + timedelta(1)
        for title, hour, fields in feeds:
            print(f"\n{NEW_TOWN.name}, day {(served - LAUNCH).days + 1}: {title} (simulated)")
            request = {"request_id": title, "city": NEW_TOWN.name, "at": f"{served}T{hour:02d}:00:00", **fields}
            for position, item in enumerate(client.feed(request, top=6)["items"], start=1):
                restaurant = restaurants.loc[item["restaurant_id"]]
                listing = f"{restaurant['name']:34}{restaurant.cuisines:27}{restaurant.area:18}{restaurant.diet:9}"
                print(f"  {position}. {listing}{item['source']}")
    print(
        f"\nIn {_RUN.days} days, {orders.hits:,} of {orders.count:,} simulated visits ended in an order from the feed."
    )
    print(f"Next, try: firstbite preview --store {store} --city {NEW_TOWN.name}")
    print(f"The launch report: {store.absolute() / report_path(NEW_TOWN.name, _LAST_DAY)}")
