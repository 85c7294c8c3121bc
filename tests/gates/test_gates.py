import json
import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from firstbite.errors import FirstbiteError
from firstbite.gates import suites, variation
from firstbite.gates.suites import SuiteRunner
from shop import DAY, Shop, city_days, cli

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)


def today(shop, city="Puri"):
    return [row for row in shop["orders"] if row["ordered_at"].startswith(str(DAY)) and city in row["restaurant_id"]]


def remove(shop, rows):
    gone = {row["order_id"] for row in rows}
    shop["orders"] = [row for row in shop["orders"] if row["order_id"] not in gone]


def change(rows, **values):
    for row in rows:
        row.update(values)


FAULTS = {
    "orders.stale": lambda shop: remove(shop, today(shop)),
    "orders.drop": lambda shop: remove(shop, today(shop)[15:]),
    "orders.cut_off": lambda shop: remove(shop, [row for row in today(shop) if row["ordered_at"][11:13] >= "14"]),
    "orders.surge": lambda shop: shop.add_day("Puri", DAY, 600),
    "orders.set_aside": lambda shop: change(today(shop)[:9], status="refunded"),
    "orders.cancelled": lambda shop: change(today(shop)[:30], status="cancelled"),
    "orders.guests": lambda shop: change(today(shop), user_id=None),
    "orders.unplaced": lambda shop: change(today(shop), area=None, lat=None, lon=None),
    "orders.top_restaurant": lambda shop: change(today(shop), restaurant_id="Puri-7"),
    "restaurants.unusable": lambda shop: change(shop["restaurants"][8:], diet="halal"),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_on_the_newest_day_blocks(shop, check):
    FAULTS[check](shop)
    result = shop.check()
    assert result.code == (4 if check == "orders.stale" else 3)
    assert f"[{check}]" in result.out


def test_a_blocked_city_keeps_its_release_while_the_others_publish(tmp_path):
    shop = Shop(tmp_path, cities=("Puri", "Cuttack"))
    shop.publish(day=EVE)
    tables = shop.stored("orders")
    FAULTS["orders.cut_off"](shop)
    shop.restaurant("Puri-0")["closed_at"] = DAY
    result = shop.run()
    assert result.code == 3
    assert "Puri: 2027-03-20 has next to no orders after 14:00" in result.err
    assert (shop.status("Puri")["date"], shop.status("Cuttack")["date"]) == (str(EVE), str(DAY))
    assert "next to no orders" in shop.status("Puri")["problems"][0]
    assert "Puri-0" not in shop.feed()
    assert [row for row in shop.stored("orders") if row["city"] == "Puri"] == [r for r in tables if r["city"] == "Puri"]
    docs = max(shop.store.glob("private/runs/*")) / "data_docs"
    assert (docs / "index.html").is_file()
    assert "Neither end of the day is missing" in next(docs.glob("validations/orders/**/*.html")).read_text()
    assert shop.run("--city", "cuttack").code == 0


def test_a_header_only_file_blocks(live):
    (live.input / "orders.csv").write_text("order_id,user_id,restaurant_id,ordered_at\n")
    result = live.run(write=False)
    assert result.code == 3
    assert "[orders.empty]" in result.err


def test_an_earlier_bad_day_blocks_nothing(shop):
    FAULTS["orders.drop"](shop)
    shop.add_day("Puri", DAY + timedelta(1), 60)
    for n, row in enumerate(shop["orders"]):
        row["order_id"] = n
    assert shop.check(DAY + timedelta(1)).code == 0


def test_a_long_silence_stays_blocked(shop):
    assert shop.check(DAY + timedelta(40)).code == 4


def test_a_declared_closure_passes(shop):
    FAULTS["orders.stale"](shop)
    shop.settings += f"[cities.Puri]\nclosed_days = [{DAY}]"
    shop.publish()


def test_stale_impressions_block(shop):
    for row in shop["orders"]:
        if not row["ordered_at"].startswith(str(DAY)):
            shop.view(row["restaurant_id"], row["ordered_at"], row["user_id"])
    assert "[impressions.stale]" in shop.check().out


def test_a_launch_passes_from_its_empty_first_day_through_fast_growth(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY)
    shop.order("Puri-0", f"{DAY - timedelta(9)} 11:00", "tester")
    for n, orders in enumerate([0, 3, 15, 80, 400, 1500]):
        shop.add_day("Puri", DAY + timedelta(n), orders)
    assert [shop.check(DAY + timedelta(n)).code for n in range(-1, 6)] == [0] * 7


@pytest.mark.parametrize("mean", [0.5, 3, 12, 60, 2000])
def test_ordinary_ups_and_downs_pass(mean):
    random, days = np.random.default_rng(1), pd.date_range("2026-01-01", periods=700)
    level = mean * np.where(days.day_of_week >= 5, 1.6, 1) * random.lognormal(0, 0.15, len(days))
    rhythm = np.array([0] * 8 + [1, 1, 1, 2, 4, 4, 2, 1, 1, 2, 3, 5, 5, 4, 2, 1])
    hourly = pd.DataFrame(random.poisson(np.outer(level, rhythm / rhythm.sum())), city_days(days))
    profile = variation.volume(hourly.sum(axis=1)).join(variation.cut_off(hourly)).reset_index()
    assert len(SuiteRunner().failures("orders", profile, documented=False)) <= 2


def lose_the_history(shop):
    shop["orders"] = today(shop)
    shutil.rmtree(shop.store / "private/lake/orders")


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("release.prices", lambda shop: [row.update(price=row["price"] * 100) for row in shop["restaurants"]]),
        ("release.diets_lost", lambda shop: change(shop["restaurants"], diet=None)),
        ("release.orders_lost", lose_the_history),
        ("release.restaurants_lost", lambda shop: change(shop["restaurants"][6:], closed_at=EVE)),
    ],
)
def test_drift_from_the_live_release_blocks_unless_overridden(live, check, fault):
    before = live.status()["release_id"]
    fault(live)
    result = live.run()
    assert result.code == 3
    assert f"[{check}]" in result.err
    assert live.status()["release_id"] == before
    live.publish("--override", check)
    assert live.status()["release_id"] != before
    assert any(f"overrode {check}" in path.read_text() for path in live.store.glob("public/log/Puri/*.json"))


def test_a_users_file_that_goes_missing_does_not_make_vegetarians_see_meat(shop):
    shop["users"] = [{"user_id": f"u{n}", "diet": "veg"} for n in range(5)]
    shop.publish(day=EVE)
    shop["users"] = []
    assert "[release.vegetarians_lost]" in shop.run().err
    assert "Puri-2" not in shop.feed(user_id="u0")


def test_a_check_that_crashes_is_not_a_pass():
    with pytest.raises(FirstbiteError, match="could not run"):
        SuiteRunner().failures("restaurants", pd.DataFrame([{"city": "Puri", "restaurants": "many"}]))


@pytest.mark.parametrize(("edit", "blocked"), [({}, 1), ({"severity": "warning"}, 0), ({"mostly": 0.5}, 0)])
def test_an_edited_expectation_means_what_its_docs_say(monkeypatch, edit, blocked):
    expectation = suites.read_suite("restaurants")[0]
    (expectation["kwargs"] if "mostly" in edit else expectation).update(edit)
    monkeypatch.setattr(suites, "read_suite", lambda _: [expectation])
    profile = pd.DataFrame({"city": list("abc"), "restaurants": [0, 1, 1]})
    assert len(SuiteRunner().failures("restaurants", profile)) == blocked


def test_a_bad_calendar_row_blocks_only_its_city(shop):
    shop["cities"].append({"city": "Cuttack", "timezone": "India", "launch_date": DAY})
    result = shop.run()
    assert result.code == 3
    assert "Cuttack: cities.csv, row 3: timezone is not a name such as Asia/Kolkata" in result.err
    assert list(json.loads(cli("status", "--store", shop.store, "--json").out)["cities"]) == ["Puri"]


def test_a_day_that_broke_a_contract_stays_out_until_it_is_corrected(shop, monkeypatch):
    read_suite, eve = suites.read_suite, DAY - timedelta(1)
    kwargs = {"column": "rating", "min_value": 2}
    term = {"type": "expect_column_values_to_be_between", "kwargs": kwargs, "meta": {"check": "rating"}}
    monkeypatch.setattr(suites, "read_suite", lambda name: read_suite(name) + [term] * (name == "tables/orders"))
    order = shop.order("Puri-1", f"{eve} 12:00", "critic", rating=1)
    assert "[orders.rating]" in shop.run(day=eve).err
    assert f"{eve} fails its gate" in shop.publish().err
    order["rating"] = 3
    assert "fails its gate" not in shop.publish().err
