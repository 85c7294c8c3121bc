"""Writes 0.1.tar.xz: a store that firstbite 0.1 published, its made-up input, and the feeds that 0.1 gave from it.

Run it with the Python of a checkout of 0.1 (commit 6f667ed):

    PYTHONPATH=CHECKOUT/tests CHECKOUT/.venv/bin/python tests/support/old_store/make.py

The store has two nights, each with its own trained model with trees. It has personal files, starter lists, a block and
a forgotten user.
"""

import json
import tarfile
from contextlib import chdir
from datetime import timedelta
from importlib.metadata import version
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from shop import DAY, Shop, cli, request

ARCHIVE = Path(__file__).resolve().with_name("0.1.tar.xz")


def publish() -> Shop:
    shop = Shop(Path(), days=30, daily=80)
    shop.settings = "[training]\nevery_days = 1\n"
    shop["cities"][0]["launch_date"] = DAY - timedelta(29)
    for n in range(12, 16):  # These have sold nothing, so there is something to explore.
        new = {"restaurant_id": f"Puri-{n}", "name": f"New Place {n}", "listed_at": DAY - timedelta(3)}
        shop["restaurants"].append(shop["restaurants"][n - 12] | new)
    # Breakfast is eaten at one place in each area, which gives the trees something to find.
    for row in shop["orders"]:
        if row["ordered_at"][11:13] == "08":
            row["restaurant_id"] = "Puri-6" if row["area"] == "North" else "Puri-7"
    for back in range(1, 25, 3):
        shop.order("Puri-10", f"{DAY - timedelta(back)}T13:00:00", "regular")
        shop.order("Puri-8", f"{DAY - timedelta(back)}T13:00:00", "forgotten-one")
    diets = {"vegetarian": "veg", "regular": "non_veg", "forgotten-one": "veg"}
    shop["users"] = [{"user_id": user, "city": "Puri", "diet": diet} for user, diet in diets.items()]
    shop["users"] += [{"user_id": f"Puri-u{n}", "city": "Puri"} for n in range(2000)]
    shop["starter_lists"] = [{"city": "Puri", "area": "South", "meal": "snacks", "rank": 1, "restaurant": "Puri-13"}]
    shop.publish(day=DAY - timedelta(1))
    shop.publish()
    assert shop.command("block", "--restaurant", "Puri-4").code == 0
    assert cli("forget", "--store", shop.store, "--user", "forgotten-one").code == 0
    return shop


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main() -> None:
    assert version("firstbite").startswith("0.1")
    with TemporaryDirectory() as folder, chdir(folder):
        shop = publish()
        client, eve = shop.client(), shop.client(date=DAY - timedelta(1))
        assert len({one.release("Puri").model.model.ranker.file.trees for one in (client, eve)} - {None}) == 2
        requests = [
            request(area=area, at=f"{DAY + timedelta(1)}T{hour}:00:00+05:30", user_id=user)
            for area, hour, user in product(
                ("North", "South"), ("08", "13", "17", "20"), (None, "regular", "vegetarian")
            )
        ]
        feeds = [{"request": one, "feed": client.feed(one, 16, explore=False)} for one in requests]
        Path("feeds.json").write_text(json.dumps(feeds))
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for name in "input", "store", "feeds.json":
                archive.add(name, filter=anonymous)


if __name__ == "__main__":
    main()
