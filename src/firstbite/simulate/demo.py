"""The demo: the real pipeline and client, on a simulated launch."""

import shutil
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from firstbite import progress
from firstbite.client import Client
from firstbite.config import Settings
from firstbite.errors import RejectedError, UsageError
from firstbite.runner import run_night
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS, STARTER_LISTS
from firstbite.store.folder import Folder

_MARKER = "SIMULATED.txt"
_EVE, _TWO_WEEKS_IN = LAUNCH - timedelta(1), LAUNCH + timedelta(13)
_FEEDS: dict[date, list[tuple[str, int, dict[str, Any]]]] = {
    _EVE: [
        ("a new veg user in Patia at 08:00", 8, {"area": "Patia", "diet": "veg"}),
        ("a new user in Patia at 20:00 who likes biryani", 20, {"area": "Patia", "favourite_cuisines": ["Biryani"]}),
        ("a new user in Sahid Nagar at 13:00", 13, {"area": "Sahid Nagar"}),
    ],
    _TWO_WEEKS_IN: [
        ("a new user in Sahid Nagar at 13:00", 13, {"area": "Sahid Nagar"}),
        ('the same user after searching for "noodles"', 13, {"area": "Sahid Nagar", "recent_searches": ["noodles"]}),
    ],
}


def run_demo(folder: Path, settings: Settings) -> None:
    _clear(folder)
    print("All of this demo's data is simulated: no restaurant, person or order in it is real.")
    with progress.step("Simulate Pune, Indore and Nagpur, then the launch of Bhubaneswar"):
        tables = simulate_tables([*OLDER_TOWNS, NEW_TOWN], LAUNCH - timedelta(28), _TWO_WEEKS_IN)
        tables["starter_lists"] = pd.DataFrame(STARTER_LISTS)
        write_tables(tables, folder / "input")
    restaurants = tables["restaurants"].set_index("restaurant_id")
    files = Folder(folder / "store")
    client = Client(files.root)

    for day, feeds in _FEEDS.items():
        served = day + timedelta(1)
        progress.say(f"\nThe night of {day}")
        record = run_night(Folder(folder / "input"), files, day, settings)
        if blocked := [f"{city}: {one.message}" for city, outcome in record.cities.items() for one in outcome.blocking]:
            raise RejectedError("\n".join(blocked))
        for title, hour, fields in feeds:
            print(f"\n{NEW_TOWN.name}, day {(served - LAUNCH).days + 1}: {title} (simulated)")
            request = {"request_id": title, "city": NEW_TOWN.name, "at": f"{served}T{hour:02d}:00:00", **fields}
            for position, item in enumerate(client.feed(request, top=6)["items"], start=1):
                one = restaurants.loc[item["restaurant_id"]]
                print(f"  {position}. {one['name']:34}{one.cuisines:27}{one.area:18}{one.diet:9}{item['source']}")
    print(f"\nReport (Data Docs): {files.where(record.folder)}/data_docs/index.html")
    print(f"Next, try: firstbite status --store {folder / 'store'}")


def _clear(folder: Path) -> None:
    """Only a folder that an earlier demo made is written over."""
    is_ours = (folder / _MARKER).is_file()
    if not is_ours and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty, and is not an earlier demo. Name a new folder.")
    for made in ("input", "store"):
        shutil.rmtree(folder / made, ignore_errors=True)
    Folder(folder).write(
        _MARKER, b"`firstbite demo` simulated the data here, and replaces input/ and store/ on each run.\n"
    )
