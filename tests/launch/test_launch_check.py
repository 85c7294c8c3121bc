import re
import runpy
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from firstbite.launch import readiness
from firstbite.launch.portability import Transfer
from firstbite.measure.verdict import verdicts
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

LAUNCH = DAY + timedelta(1)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", LAUNCH, restaurants=24)
    return shop


def check(shop):
    page = shop.write().input.parent / "page.html"
    result = cli("launch-check", "--input", shop.input, "--city", "Puri", "--out", page)
    return result, page.read_text()


def test_a_ready_city_is_a_go_and_nothing_is_published(shop):
    shop["cities"][0]["expected_daily_visits"] = "1.000"
    shop["starter_lists"] = [{"city": "Puri", "cuisine": "Odia"}]
    shop.restaurant("Puri-0")["area"] = "<script>alert(1)</script>"
    result, page = check(shop)
    assert result.code == 0
    # 14 days of 1,000 visits show 140,000 cards, which is 5,833 for the average of 24 restaurants.
    typical = re.search(r"Yes. With 1,000 visits a day, the typical one gets about (.+?) views, and 100%", result.out)
    assert 4000 < int(typical[1].replace(",", "")) < 7500
    assert "12 of 12 combinations of area and meal have a list" in page
    assert "No older city" in page
    assert "<script>" not in page
    assert "Simulated" not in page
    assert not shop.store.exists()


@pytest.mark.parametrize(
    ("values", "finding"),
    [
        ({"diet": None}, "24 of 24 have no diet"),
        ({"opening_hours": "19:00-22:00"}, "18 have none"),
        ({"diet": "?!"}, "cannot be used"),
    ],
)
def test_a_poor_catalogue_is_a_no_go(shop, values, finding):
    for row in shop["restaurants"]:
        row.update(values)
    result = cli("launch-check", "--input", shop.write().input, "--city", "Puri", "--out", shop.input / "page.html")
    assert result.code == 3
    assert finding in result.out + result.err


def test_too_little_traffic_and_a_faulty_sheet_are_spelt_out(shop):
    shop["cities"][0]["expected_daily_visits"] = 5
    shop["starter_lists"] = [{"city": "Puri", "area": "Nort", "cuisine": "Odia"}]
    result, page = check(shop)
    assert result.code == 3
    assert re.search(r"No. With 5 visits a day, the typical one gets about [23]\d views, and 0% get there", page)
    assert page.index("Nort: did you mean North?") < page.index("the typical one gets")


def test_starter_lists_are_not_ready_if_their_restaurants_cannot_be_shown(shop):
    cases = [
        ("North", "breakfast", {"opening_hours": "12:00-23:00"}, "is shut for most of that meal"),
        ("South", "breakfast", {"opening_hours": "10:30-23:00"}, "is shut for most of that meal"),
        ("South", "lunch", {"delivery_km": 3}, "does not deliver there"),
        ("North", "dinner", {"listed_at": LAUNCH + timedelta(5)}, "is not trading on the launch day"),
    ]
    for n, (area, meal, listing, _) in enumerate(cases):
        shop.restaurant(f"Puri-{n}").update(listing)
        shop["starter_lists"].append({"city": "Puri", "area": area, "meal": meal, "restaurant": f"Puri-{n}"})
    result, _ = check(shop)
    assert (result.code, "Fix   Are the starter lists ready?" in result.out) == (3, True)
    for n, (area, meal, _, reason) in enumerate(cases):
        assert re.search(f"{area}, {meal}: (.+ House {n}|the restaurant) {reason}", result.out)


def test_one_idle_row_among_good_ones_is_pointed_out(shop):
    shop.restaurant("Puri-0")["opening_hours"] = "12:00-23:00"
    shop["starter_lists"] = [
        {"city": "Puri", "cuisine": "Odia"},
        {"city": "Puri", "restaurant": "Puri-0"},  # It helps at the other meals.
        {"city": "Puri", "meal": "breakfast", "restaurant": "Puri-0"},
    ]
    result, page = check(shop)
    assert (result.code, "Look  Are the starter lists ready?" in result.out) == (0, True)
    assert re.findall("<li>(.*is shut.*?)</li>", page) == [
        "Every area, breakfast: Biryani House 0 is shut for most of that meal."
    ]


@pytest.mark.system
def test_the_forecast_of_views_is_near_what_a_simulated_launch_then_gives(tmp_path):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "launch_forecast.py"))
    figures = benchmark["compare"](tmp_path / "launch", seed=2, scale=0.2)
    assert figures.loc["forecast", "median"] == pytest.approx(figures.loc["simulated", "median"], rel=0.3)
    assert figures.loc["forecast", "coverage"] == pytest.approx(figures.loc["simulated", "coverage"], abs=0.1)


@pytest.mark.parametrize(
    ("ours", "customers", "verdict"),
    [
        ([0, 1], 100, "better than every simple rule in Puri"),
        ([3, 9], 100, "worse than a simple rule in Puri"),
        ([4, 1], 100, "level with the best simple rule in Puri"),
        ([0, 1], 10, "Too few customers ordered in Puri"),
    ],
)
def test_evaluate_ends_with_a_verdict_in_words(ours, customers, verdict):
    groups = {"city": "Puri", "weight": 1, "users": "new users", "restaurants": "new", "orders": "first-time orders"}
    places = {"firstbite": ours * 50, "nearest first": [1, 4] * 50, "city popularity": 9}
    city, last = verdicts(pd.DataFrame(groups | places | {"customer": [n % customers for n in range(100)]}))
    assert "for the best simple rule, “nearest first”" in city
    assert (last.startswith("Verdict: "), verdict in last) == (True, True)


def test_with_one_older_city_it_says_so(tmp_path):
    shop = Shop(tmp_path, cities=("Cuttack",))
    shop.settings = ""
    shop.add_city("Puri", LAUNCH, restaurants=24)
    assert "Cuttack is the only older city" in check(shop)[0].out


def test_each_older_city_is_held_out_in_turn(launch, tmp_path):
    (tmp_path / "defaults.toml").touch()
    options = "--config", tmp_path / "defaults.toml", "--out", tmp_path / "page.html"
    assert cli("launch-check", "--input", launch / "input", "--city", "Bhubaneswar", *options).code == 0
    page = (tmp_path / "page.html").read_text()
    assert "Simulated data" in page
    for city in ("Pune", "Indore"):
        portable, nearest = re.search(rf"<td>{city}</td><td>\d+</td><td>(.+?)</td><td>(.+?)</td>", page).groups()
        assert float(portable) > float(nearest)


def test_a_ranker_behind_nearest_first_fails():
    assert readiness.portability(["Pune", "Agra"], [Transfer("Pune", 900, 0.1, 0.2, True)]).verdict == "fail"


def test_preview_and_explain(shop):
    shop.restaurant("Puri-0")["opening_hours"] = "11am to 11pm"
    shop.restaurant("Puri-1")["delivery_km"] = 3
    shop.restaurant("Puri-3")["listed_at"] = LAUNCH + timedelta(3)
    shop.restaurant("Puri-4")["closed_at"] = DAY - timedelta(3)
    shop.restaurant("Puri-6")["diet"] = None
    shop.publish()
    shop.command("block", "--restaurant", "Puri-7")
    person = "--area", "north", "--at", "8:00", "--diet", "veg", "--top", 3
    shown = shop.command("preview", *person).out
    assert shown.startswith("Puri, North, Sunday 21 March 2027 at 08:00")
    assert (shown.count("\n"), shown.count("non_veg")) == (4, 0)
    answers = {
        "Biryani House 0": "shut on Sunday at 08:00",
        "Puri-1": "It is 11.1 km away, and delivers only 3 km",
        "Puri-2": "this user is veg",
        "Puri-3": "not listed until 24 March 2027",
        "Puri-4": "is not in the live release",
        "Puri-6": "Its diet is unknown",
        "Puri-7": "It is blocked",
        "Puri-9": "may take an exploration slot",
        shop.feed(at=f"{LAUNCH}T08:00", diet="veg")[0]: "is shown: it ranks 1",
        "Pizza Hose 9": "Did you mean Pizza House 9?",
    }
    for restaurant, answer in answers.items():
        assert answer in shop.command("explain", "--restaurant", restaurant, *person).out
    assert "Did you mean North?" in shop.command("preview", "--area", "Norht").err
    assert shop.command("preview", "--at", "breakfast").code == 2
