"""Input that is well formed, and would still give customers a wrong feed."""

import math
import shutil
from datetime import timedelta

import pytest

from firstbite.gates.coordinates import misreading
from shop import DAY, Shop

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)
MEAT = {"Puri-2", "Puri-5", "Puri-8", "Puri-11"}
FLIPPED = {"veg": "non_veg", "non_veg": "veg", "mixed": "mixed"}


def make_town(folder):
    """Two cities with hours, ranges and a users table. A fifth of Puri's customers are veg, and most of Cuttack's."""
    shop = Shop(folder, cities=("Puri", "Cuttack"), days=10)
    for row in shop["restaurants"]:
        row |= {"opening_hours": "08:00-22:00", "delivery_km": 6}
    users = {}
    for row in shop["orders"]:
        city, _, number = row["user_id"].partition("-u")
        is_veg = (int(number) % 5 == 0) == (city == "Puri")
        users[row["user_id"]] = {"user_id": row["user_id"], "city": city, "diet": "veg" if is_veg else "non_veg"}
        if is_veg and shop.restaurant(row["restaurant_id"])["diet"] == "non_veg":
            row["restaurant_id"] = f"{city}-{3 * (int(number) % 2)}"
    shop["users"] = list(users.values())
    return shop


@pytest.fixture
def town(tmp_path):
    return make_town(tmp_path)


@pytest.fixture(scope="module")
def _eve(tmp_path_factory):
    shop = make_town(tmp_path_factory.mktemp("eve"))
    shop.publish(day=EVE)
    return shop.store


@pytest.fixture
def served(town, _eve):
    """The town, with the night before published."""
    shutil.copytree(_eve, town.store)
    return town


def of_puri(shop, table):
    return [row for row in shop[table] if "Puri" in row.get("restaurant_id", row.get("user_id"))]


def edit(table, change, rows=slice(None)):
    def fault(shop):
        for row in of_puri(shop, table)[rows]:
            row |= change(row)

    return fault


def swap(row):
    return {"lat": row["lon"], "lon": row["lat"]}


def lose_users(shop, rows=slice(None)):
    gone = {row["user_id"] for row in of_puri(shop, "users")[rows]}
    shop["users"] = [row for row in shop["users"] if row["user_id"] not in gone]


def blocking(shop, city="Puri"):
    failures = shop.last_run()["cities"][city]["failures"]
    return {failure["check"] for failure in failures if not failure["is_overridden"]}


ON_ANY_NIGHT = {
    "swapped": ("restaurants.far_from_orders", edit("restaurants", swap)),
    "a third swapped": ("restaurants.far_from_orders", edit("restaurants", swap, slice(0, 12, 3))),
    "orders swapped": ("restaurants.far_from_orders", edit("orders", swap)),
    "all swapped": (
        "restaurants.misplaced",
        lambda shop: [edit(name, swap)(shop) for name in ("restaurants", "orders")],
    ),
    "degrees and minutes": ("release.requests_unserved", edit("restaurants", lambda row: {"lon": row["lon"] - 0.33})),
    "hours in UTC": ("release.opening_hours", edit("restaurants", lambda _: {"opening_hours": "02:30-16:30"})),
    "shifted twice": ("release.opening_hours", edit("restaurants", lambda _: {"opening_hours": "13:30-03:30"})),
    "diets flipped": ("users.diets_contradicted", edit("restaurants", lambda row: {"diet": FLIPPED[row["diet"]]})),
    "users missing": ("release.users_not_joined", lose_users),
    "another id": ("release.users_not_joined", edit("orders", lambda row: {"user_id": f"app:{row['user_id']}"})),
    "no hyphens": ("users.ids_differ", edit("users", lambda row: {"user_id": row["user_id"].replace("-", "")})),
}
ON_A_LATER_NIGHT = {
    "meat becomes mixed": ("release.diets_flipped", edit("restaurants", lambda _: {"diet": "mixed"})),
    "a quarter of users": ("release.vegetarians_lost", lambda shop: lose_users(shop, slice(-130, None))),
    "users' diets": ("release.vegetarians_lost", edit("users", lambda _: {"diet": "non_veg"})),
    "ranges in metres": ("release.ranges", edit("restaurants", lambda _: {"delivery_km": 60})),
    "listed in future": (
        "release.feeds_shortened",
        edit("restaurants", lambda _: {"listed_at": DAY + timedelta(30)}, slice(4, 12)),
    ),
    "a day's orders swapped": ("orders.far", edit("orders", swap, slice(60))),
    "a day's ids": ("users.not_joined", edit("orders", lambda row: {"user_id": f"app:{row['user_id']}"}, slice(60))),
}


@pytest.mark.parametrize("name", ON_ANY_NIGHT)
def test_a_wrong_feed_is_stopped_on_a_first_night_and_only_in_its_city(town, name):
    check, fault = ON_ANY_NIGHT[name]
    fault(town)
    assert town.run().code == 3
    assert check in blocking(town)
    assert not blocking(town, "Cuttack")


@pytest.mark.parametrize("name", ON_ANY_NIGHT | ON_A_LATER_NIGHT)
def test_a_wrong_feed_does_not_replace_a_right_one(served, name):
    check, fault = (ON_ANY_NIGHT | ON_A_LATER_NIGHT)[name]
    vegetarian = next(row["user_id"] for row in of_puri(served, "users")[::-1] if row["diet"] == "veg")
    fault(served)
    assert served.run().code == 3
    assert check in blocking(served)
    assert (served.status("Puri")["date"], served.status("Cuttack")["date"]) == (str(EVE), str(DAY))
    assert set(served.feed(user_id=vegetarian)) == {f"Puri-{n}" for n in range(0, 12, 2)} - MEAT


def test_a_blocked_citys_vegetarians_stay_veg_where_they_travel(served):
    vegetarian = next(row["user_id"] for row in of_puri(served, "users")[::-1] if row["diet"] == "veg")
    lose_users(served)
    served.publish("--city", "Cuttack")
    assert "Cuttack-2" not in served.feed(city="Cuttack", user_id=vegetarian)
    served.publish("--override", "release.vegetarians_lost", "--override", "release.users_not_joined")
    assert "Cuttack-2" in served.feed(city="Cuttack", user_id=vegetarian)


def test_ordinary_changes_pass(served):
    served.restaurant("Puri-0")["opening_hours"] = "19:00-23:00"
    served.restaurant("Puri-1")["delivery_km"] = 0.01
    served.restaurant("Puri-2")["diet"] = "mixed"
    served.restaurant("Puri-3")["closed_at"] = DAY
    lose_users(served, slice(10))
    served.publish()
    assert served.status()["date"] == str(DAY)


def test_a_change_that_was_meant_needs_one_override(served):
    edit("restaurants", lambda _: {"opening_hours": "17:00-23:00"})(served)
    assert served.run().code == 3
    served.publish(*(word for check in blocking(served) for word in ("--override", check)))
    served.add_day("Puri", DAY + timedelta(1), 60)
    served["users"] += [
        {"user_id": row["user_id"], "city": "Puri", "diet": "non_veg"} for row in served["orders"][-60:]
    ]
    served.publish("--city", "Puri", day=DAY + timedelta(1))
    assert served.feed() == []


def test_a_launch_with_visitors_and_no_orders_is_replayed_from_its_impressions(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY)
    shop.order("Puri-0", f"{DAY - timedelta(3)} 13:00", "tester")
    for n in range(30):
        shop.view(f"Puri-{2 * (n % 6)}", f"{DAY} 20:00", f"u{n}")
    edit("restaurants", lambda _: {"opening_hours": "02:30-16:30"})(shop)
    assert "[release.requests_unserved]" in shop.run().err


@pytest.mark.parametrize(
    ("zone", "lat", "lon", "mistake"),
    [
        ("Asia/Kolkata", 73.85, 18.52, "swapped"),
        ("Europe/Berlin", 13.4, 52.5, "swapped"),
        ("Asia/Kolkata", math.radians(18.52), math.radians(73.85), "in radians"),
        ("America/Phoenix", 33.4, 112.1, "wrong in the sign of lon"),
        ("Asia/Shanghai", 39.5, 76.0, None),  # Kashgar really is 4,000 km from Shanghai.
        ("Asia/Kolkata", 8.5, 76.9, None),
        ("UTC", 73.85, 18.52, None),
        ("Asia/Kolkata", math.nan, math.nan, None),
    ],
)
def test_the_time_zone_tells_misread_coordinates(zone, lat, lon, mistake):
    assert misreading(zone, lat, lon) == mistake


CLOSED_FOR_ALL = {
    "the export's date": lambda n: EVE - timedelta(1),
    "tomorrow": lambda n: DAY + timedelta(1),
    "each one's listing": lambda n: DAY - timedelta(100 + n),
}


@pytest.mark.parametrize("closed_at", CLOSED_FOR_ALL)
def test_a_blocked_night_closes_the_one_that_closed_and_not_everyone(live, closed_at):
    for n, row in enumerate(live["restaurants"]):
        row["closed_at"] = CLOSED_FOR_ALL[closed_at](n)
    live.restaurant("Puri-4")["closed_at"] = f"{DAY} 23:00"
    result = live.run()
    assert result.code == 3
    assert "kept from the live feeds" in result.err
    assert len(feed := live.feed()) >= 9
    assert "Puri-4" not in feed


def test_blocked_nights_cannot_empty_the_feeds_a_few_at_a_time(live):
    for count in range(3, 13, 3):
        for row in live["restaurants"][:count]:
            row["closed_at"] = DAY
        assert live.run(day=DAY + timedelta(1)).code
        assert len(live.feed()) == 9


def test_a_city_that_really_closes_has_a_way_through(live):
    for row in live["restaurants"]:
        row["closed_at"] = DAY
    live.run("--override", "release.restaurants_lost")
    assert live.feed() == []


def test_a_first_night_refuses_closing_times_that_the_orders_belie(shop):
    for row in shop["restaurants"][:6]:
        row["closed_at"] = DAY - timedelta(100)
    assert "[release.closed_but_trading]" in shop.run().err
