"""Writes the test vectors: a small store from the real pipeline, and feeds from the client's own filters and draw.

uv run python vectors/make.py [FOLDER] [DRAWS]
"""

import json
import shutil
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from firstbite.cli import app
from firstbite.client import parse_request
from firstbite.client.city import Serving
from firstbite.client.feed import describe_card, lay_out
from firstbite.client.release import ReleaseLoader
from firstbite.explore.arms import user_hash
from firstbite.explore.draw import roll
from firstbite.explore.ranking import Ranking
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import eligible
from firstbite.store.city_log import CityLog
from firstbite.store.folder import Folder
from firstbite.store.formats import ReadyLists
from firstbite.store.releases import read_document
from firstbite.store.user_buckets import bucket_of

CITY, DAY = "St. John's", date(2027, 3, 11)  # A name to escape, and the clocks change three days later.
USERS = ["7", "007", "9007199254740993", "ପଖାଳ", "a:b", "😀"]
# Five branches of one chain, however it is spelt, and two chains that go by their names. Two make no chain.
CHAINS = {18: "Café Uno", 19: "CAFÉ-UNO", 20: "café uno", 21: "Café Uno", 22: "Café Uno", 2: "Pair", 10: "Pair"}
NAMES = {11: "Wok", 14: "Wok", 16: "Wok!", 22: "Wok", 9: "Hut", 15: "Hut", 25: "Hut"}
ALL = 26
SETTINGS = """
[exploration]
random_share = 0.1
first_slot = 5

[experiments.bolder]
first_day = 2027-03-20
last_day = 2027-03-26
arms.control = { weight = 2 }
arms.early = { exploration = { first_slot = 2 } }
arms.bold = { exploration = { cap = 0.5, weekly_shares = [0.45, 0.45, 0.45], log_candidates = true } }
arms.off = { exploration = { cap = 0 } }
"""


def publish(folder: Path, store: Path) -> None:
    """Twenty-six restaurants, a few of them odd. One is blocked, and one closes after the live release was built."""
    restaurants = pd.DataFrame(
        {
            "restaurant_id": f"r{n:02}",
            "city": CITY,
            "name": NAMES.get(n),
            "chain": CHAINS.get(n),
            "area": ["Old Town", "Harbour"][n % 2],
            "cuisines": ["Fish", "Pizza", "Curry", "Bakery"][n % 4],
            "diet": None if n in (6, 9) else ["veg", "mixed", "non_veg", "mixed"][n % 4],
            "lat": [47.5, 47.6][n % 2],
            "lon": round(-52.7 + n / 1000, 3),
            "opening_hours": {0: "18:00-02:00", 3: "Mon-Fri 08:00-15:00", 23: "ask the cook", 24: "ask the cook"}.get(
                n
            ),
            "delivery_km": {1: 5, 16: 5}.get(n),
            "listed_at": {4: "2027-03-12 12:00"}.get(n),
            "closed_at": {5: "2027-03-12 14:00"}.get(n),
        }
        for n in range(ALL)
    )
    sold = [0, 0, 0, 1, 1, 2, 3, 5, 7, 7, 8, 10, 11, 13, 15, 17, 18, 18, 19, 20, 20, 21, 23]
    orders = pd.DataFrame(
        {
            "order_id": f"o{n}",
            "user_id": f"u{n}",
            "restaurant_id": f"r{sold[n % len(sold)]:02}",
            "ordered_at": f"{DAY - timedelta(n % 3)} {[9, 13, 13, 20, 20][n % 5]}:30",
            "area": ["Old Town", "Harbour"][sold[n % len(sold)] % 2],
            "status": "cancelled" if sold[n % len(sold)] == 17 else "delivered",
        }
        for n in range(345)
    )
    cities = pd.DataFrame({"city": [CITY], "timezone": "America/St_Johns", "launch_date": DAY - timedelta(2)})
    starters = pd.DataFrame({"city": [CITY], "area": "Old Town", "meal": "breakfast", "restaurant": "r12"})
    tables = {"cities": cities, "restaurants": restaurants, "orders": orders, "starter_lists": starters}
    (folder / "firstbite.toml").write_text(SETTINGS)

    def command(*arguments: object) -> int:
        return app([*map(str, arguments), "--store", str(store)], standalone_mode=False) or 0

    def run(day: date) -> int:
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        return command("run", "--input", folder, "--date", day)

    assert run(DAY) == 0
    assert command("block", "--city", CITY, "--restaurant", "r07") == 0
    restaurants.loc[8, "closed_at"] = "2027-03-13 12:00"
    assert run(DAY + timedelta(1)) != 0  # That day has no orders, so only the closure gets through.


def cases(draws: int) -> Iterator[tuple[str, dict[str, object], int]]:
    for area, hour, diet in product(("Old Town", " harbour ", "Atlantis"), ("01", "08", "20"), (None, "veg")):
        yield "lists", {"at": f"2027-03-15T{hour}:00:00-02:30", "area": area, "diet": diet}, ALL
    for lat in 47.5, 47.6:
        yield "range", {"area": "Harbour", "lat": lat, "lon": -52.7}, ALL
    for at in "12T11:59", "12T12:00", "12T14:00", "13T11:59", "13T12:00":
        yield "blocks and closures", {"at": f"2027-03-{at}:00-03:30"}, ALL
    for at in "16T14:59", "16T15:00", "17T14:59", "17T15:00":
        yield "a temporary closure", {"at": f"2027-03-{at}:00Z"}, ALL
    for at in "14T05:29", "14T05:30", "14T07:29", "14T07:30":
        yield "the clocks change", {"at": f"2027-03-{at}:00Z"}, ALL
    for candidates in [], ["r07", "r10"], ["r02", "r10", "r12", "r14", "unknown"]:
        yield "candidates", {"candidates": candidates}, 10
    for candidates in ["r18", "r19", "r20", "r21"], ["r10", "r12", "r18", "r19", "r20", "r21", "r23"]:
        yield "a chain, and little else", {"candidates": candidates}, 10
    for diet in None, "veg":
        yield "unreadable hours", {"candidates": ["r09", "r12", "r13", "r23", "r24", "r25"], "diet": diet}, 10
    # A short feed shows everything anyway, so only the random slot comes into it.
    with_random_slot = (name for n in count() if roll(name := f"short{n}", None).slots < 0.1)
    for length in range(1, 10):
        few = ["r01", "r02", "r06", "r09", "r10", "r12", "r13", "r15", "r25"][:length]
        yield "slots in a short feed", {"request_id": next(with_random_slot), "candidates": few}, 10
    for n in range(draws):
        at = f"{DAY + timedelta([1, 2, 6, 20, 60][n % 5])}T17:00:00Z"
        yield "the draw", {"at": at, "diet": "veg" if n % 3 == 0 else None}, 4 if n % 7 == 0 else 10
    for user in [*USERS, None, *(f"u{n}" for n in range(draws // 4))]:
        yield "arms", {"at": "2027-03-22T17:00:00Z", "user_id": user}, 10
    for _ in range(8):
        yield "an arm's own first_slot", {"at": "2027-03-22T17:00:00Z", "user_id": "a:b"}, 10
    for at in "20T02:29", "20T02:30", "27T02:29", "27T02:30":
        yield "an experiment's first and last day", {"at": f"2027-03-{at}:00Z", "user_id": "7"}, 10


def expected_feed(serving: Serving, lists: ReadyLists, asked: dict[str, object], top: int) -> dict[str, object]:
    """As the client's own feed, but ranked by the ready-made list, and drawn with the weights as published."""
    release, request, market = serving.release, parse_request(asked), serving.release.market
    batch, index = RequestBatch(market, release.users.nobody, [request]), market.catalogue.index
    allowed = eligible(market, batch)[0]
    allowed[serving.removals.at(batch.at[0])] = False
    area, meal = market.area_names[batch.area[0]] or None, list(market.catalogue.meals)[batch.meal[0]]
    diet = "veg" if batch.is_veg[0] else "any"
    own = next(one for one in lists.lists if (one.area, one.meal, one.diet) == (area, meal, diet))
    catalogue, scores = market.catalogue, np.full(len(allowed), -np.inf)
    scores[[index[one] for one in own.restaurant_ids]] = -np.arange(len(own.restaurant_ids))
    ranking = Ranking(scores, allowed, release.tiers[int(diet == "veg")], catalogue.chain, catalogue.mask(own.starters))
    treatment = release.treatment(batch)
    cards = islice(lay_out(ranking, treatment.explorer.slots(batch, ranking, as_published=True)), top)
    items = [describe_card(card, ranking, catalogue.ids, "popular") for card in cards]
    release_id = release.manifest.release_id
    return {"request_id": request.request_id, "release_id": release_id, **treatment.labels, "items": items}


def write_lines(path: Path, rows: list[dict[str, object]]) -> None:
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main(target: Path = Path(__file__).parent, draws: int = 40) -> None:
    with TemporaryDirectory() as folder, TemporaryDirectory() as store:
        publish(Path(folder), Path(store))
        files = Folder(store)
        log = CityLog.find(files, CITY)
        pause = datetime(2027, 3, 16, 15, tzinfo=UTC), datetime(2027, 3, 17, 15, tzinfo=UTC)
        log.commit(lambda entry: entry.model_copy(update={"temporary_closures": {"r10": [pause]}}))
        head = log.read()
        number, entry = head.number, head.entry
        serving = Serving.of(ReleaseLoader(files, personal=False).load(entry.live), entry)
        manifest = serving.release.manifest
        lists = read_document(files, manifest, "lists.json", ReadyLists)
        shutil.rmtree(target / "store", ignore_errors=True)
        documents = [manifest.files[f"{name}.json"] for name in ("lists", "restaurants", "exploration")]
        for path in [log.path(number - 1), log.path(number), *(one.path for one in (entry.live.manifest, *documents))]:
            Folder(target / "store").write(path, files.read(path))

    feeds = []
    for n, (about, fields, top) in enumerate(cases(draws)):
        request = {"request_id": f"q{n}", "city": CITY, "at": "2027-03-12T16:00:00Z", "area": "Old Town"} | fields
        request = {name: value for name, value in request.items() if value is not None}
        expected = expected_feed(serving, lists, request, top)
        feeds.append({"about": about, "request": request, "top": top, "expected": expected})
    write_lines(target / "feeds.jsonl", feeds)
    hashes = [
        {
            "experiment": "bolder",
            "user_id": user,
            "hash": user_hash("bolder", user),
            "buckets": 500,
            "bucket": bucket_of(user, 500),
        }
        for user in USERS
    ]
    write_lines(target / "hashes.jsonl", hashes)


if __name__ == "__main__":
    main(*(kind(text) for kind, text in zip((Path, int), sys.argv[1:], strict=False)))
