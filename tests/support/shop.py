"""A small, seeded marketplace that a test can change row by row, and a way to run the command line on it."""

import contextlib
import csv
import io
import json
import random
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from unittest.mock import patch

import pandas as pd
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import firstbite
from firstbite.cli import main

DAY = date(2027, 3, 20)
AREAS = {"North": (20.36, 85.82), "South": (20.26, 85.82)}
CUISINES = ["Biryani", "Pizza", "Odia", "Chinese"]
NO_TRAINING = "[training]\nmin_examples = 1000000\n"


@dataclass
class Result:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["firstbite", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Result(stop.value.code or 0, out.getvalue(), err.getvalue())


class Shop:
    """Each city has twelve restaurants, CITY-0 to CITY-11, the even ones in the North. Low numbers sell best."""

    def __init__(self, folder, cities=("Puri",), days=21, daily=60, seed=0):
        self.input, self.store = folder / "input", folder / "store"
        self.settings = NO_TRAINING
        self.random = random.Random(seed)
        self.tables = {"cities": [], "restaurants": [], "orders": []}
        for city in cities:
            self.add_city(city, DAY - timedelta(200))
            for back in range(days):
                self.add_day(city, DAY - timedelta(back), daily)

    def __getitem__(self, table):
        return self.tables.setdefault(table, [])

    def __setitem__(self, table, rows):
        self.tables[table] = rows

    def add_city(self, city, launch, restaurants=12):
        self["cities"].append({"city": city, "timezone": "Asia/Kolkata", "launch_date": launch})
        for n in range(restaurants):
            area = list(AREAS)[n % 2]
            self["restaurants"].append(
                {
                    "restaurant_id": f"{city}-{n}",
                    "city": city,
                    "name": f"{CUISINES[n % 4]} House {n}",
                    "area": area,
                    "cuisines": CUISINES[n % 4],
                    "price": 150 + 10 * n,
                    "diet": ["veg", "mixed", "non_veg"][n % 3],
                    "lat": AREAS[area][0],
                    "lon": round(AREAS[area][1] + 0.001 * (n % 12), 3),
                }
            )

    def add_day(self, city, day, orders):
        for _ in range(orders):
            user = self.random.randrange(2000)
            restaurant = 2 * min(5, int(self.random.expovariate(0.5))) + user % 2
            hour = self.random.choice([8, 9, 12, 13, 13, 17, 19, 20, 20, 21])
            self.order(f"{city}-{restaurant}", f"{day}T{hour:02d}:15:00", f"{city}-u{user}", list(AREAS)[user % 2])

    def order(self, restaurant, at, user, area="North", **more):
        lat, lon = AREAS.get(area, (None, None))
        row = {"order_id": f"o{len(self['orders'])}", "user_id": user, "restaurant_id": restaurant, "ordered_at": at}
        self["orders"].append(row | {"area": area, "lat": lat, "lon": lon} | more)
        return self["orders"][-1]

    def view(self, restaurant, at, user, position=1, request=None, **more):
        request = request or f"q{len(self['impressions'])}"
        row = {"request_id": request, "restaurant_id": restaurant, "shown_at": at, "position": position}
        self["impressions"].append(row | {"user_id": user, "area": "North"} | more)

    def restaurant(self, restaurant_id):
        return next(row for row in self["restaurants"] if row["restaurant_id"] == restaurant_id)

    def write(self):
        self.input.mkdir(parents=True, exist_ok=True)
        (self.input / "firstbite.toml").write_text(self.settings, encoding="utf-8")
        for name, rows in self.tables.items():
            path = self.input / f"{name}.csv"
            if not rows:
                path.unlink(missing_ok=True)
                continue
            with path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
                writer.writeheader()
                writer.writerows(rows)
        return self

    def run(self, *options, day=DAY, write=True):
        if write:
            self.write()
        return cli("run", "--input", self.input, "--store", self.store, "--date", day, *options)

    def publish(self, *options, day=DAY):
        result = self.run(*options, day=day)
        assert result.code == 0, result.err
        return result

    def check(self, day=DAY):
        return cli("check", "--input", self.write().input, "--date", day)

    def backfill(self, first, last, *options, city="Puri"):
        days = "--from", DAY - timedelta(first), "--to", DAY - timedelta(last)
        return cli("backfill", "--input", self.input, "--store", self.store, "--city", city, *days, *options)

    def command(self, name, *options, city="Puri"):
        return cli(name, "--store", self.store, "--city", city, *options)

    def status(self, city="Puri"):
        result = cli("status", "--store", self.store, "--json")
        assert result.out, result.err
        return json.loads(result.out)["cities"][city]

    def client(self, **options):
        return firstbite.Client(self.store, **options)

    def feed(self, top=12, client=None, **fields):
        return ids((client or self.client()).feed(request(**fields), top, explore=False))

    def release_folder(self, city="Puri", prefix="public"):
        return self.store / prefix / "releases" / city / self.status(city)["release_id"]

    def ready_list(self, area="North", meal="lunch", diet="any", city="Puri"):
        lists = json.loads((self.release_folder(city) / "lists.json").read_text())["lists"]
        return next(one for one in lists if (one["area"], one["meal"], one["diet"]) == (area, meal, diet))

    def shares(self, area="north", meal="lunch"):
        rows = pq.read_table(self.release_folder() / "popularity.parquet").to_pylist()
        return {row["restaurant_id"]: row["share"] for row in rows if (row["area_key"], row["meal"]) == (area, meal)}

    def stored(self, table):
        """The live rows of one of the lake's tables, by city, day and first column."""
        files = DeltaTable(self.store / "private" / "lake" / table).file_uris()
        rows = [row for file in files for row in pq.read_table(file).to_pylist()]
        return sorted(rows, key=lambda row: (str(row.get("city")), str(row.get("day")), *map(str, row.values())))

    def last_run(self):
        return json.loads(max((self.store / "private" / "runs").glob("*/run.json")).read_text())


def request(**fields):
    return {"request_id": "q", "city": "Puri", "at": f"{DAY + timedelta(1)}T13:00:00+05:30", "area": "North"} | fields


def ids(feed):
    return [item["restaurant_id"] for item in feed["items"]]


def city_days(days, city="Puri"):
    """An index for the series that the gates measure."""
    return pd.MultiIndex.from_product([[city], days], names=["city", "day"])
