"""Rows in against rows out, for the files of sql/clean/ that settle copies and times."""

from datetime import datetime

from firstbite.ingest.tables import ACTIONS, CITIES, RESTAURANTS, USERS
from sql_rows import DAY, ago, raw, run, table

PURI = [{"city": "Puri", "timezone": "Asia/Kolkata", "launch_date": DAY}]
LISTED = [{"restaurant_id": name, "city": "Puri"} for name in ("r1", "r2")]


def test_a_city_is_kept_once_unless_its_zone_is_unknown_or_its_rows_disagree():
    rows = [
        *(PURI[0], PURI[0] | {"city": "puri"}),
        PURI[0] | {"city": "Goa", "timezone": "India"},
        *(PURI[0] | {"city": "Pune", "launch_date": day} for day in (DAY, ago(1))),
    ]
    zones = [{"timezone": "Asia/Kolkata"}]
    assert run("clean/checked_cities", select="city, row_status", raw_cities=raw(CITIES, rows), known_zones=zones) == [
        ("Goa", "timezone is not a name such as Asia/Kolkata"),
        *[("Pune", "the city has rows that disagree; keep one")] * 2,
        ("Puri", "kept"),
        ("puri", "duplicate"),
    ]


def test_of_a_users_copies_the_newest_wins_and_then_the_vegetarian():
    rows = [
        {"user_id": "changed", "diet": "veg", "updated_at": f"{ago(1)} 00:00"},
        {"user_id": "changed", "diet": "non_veg", "updated_at": f"{DAY} 00:00", "city": "PURI"},
        {"user_id": "tied", "diet": "non_veg"},
        {"user_id": "tied", "diet": "veg", "city": "Paris"},
    ]
    checked = run(
        "clean/checked_users",
        select="row_status, user_id, diet, city",
        raw_users=raw(USERS, rows),
        cities=PURI,
        city_spellings=[{"written": "PURI", "city": "Puri"}],
    )
    assert [row[1:] for row in checked if row[0] == "kept"] == [("changed", "non_veg", "Puri"), ("tied", "veg", None)]


def test_a_restaurants_copies_merge_carefully_and_one_in_two_cities_is_set_aside():
    rows = [
        {"restaurant_id": "r1", "city": "Puri", "diet": "veg", "menu_text": "Tea", "price": 10},
        {"restaurant_id": "r1", "city": "Puri", "diet": "non_veg", "menu_text": "Fish", "price": 30},
        {"restaurant_id": "r2", "city": "Puri", "active": "no"},
        *({"restaurant_id": "r3", "city": city} for city in ("Puri", "Pune")),
    ]
    checked = run(
        "clean/checked_restaurants",
        select="row_status, restaurant_id, diet, menu_text, price, listed_day, closed_at",
        raw_restaurants=raw(RESTAURANTS, rows),
        cities=[*PURI, PURI[0] | {"city": "Pune"}],
        city_spellings=[{"written": city, "city": city} for city in ("Puri", "Pune")],
        unreadable_hours=table("text"),
    )
    assert [row[1:] for row in checked if row[0] == "kept"] == [
        ("r1", "non_veg", "Fish, Tea", 20, DAY, None),
        ("r2", None, None, None, DAY, datetime(2027, 3, 20, 18, 29)),
    ]


def test_an_action_is_in_its_restaurants_city_or_else_its_users():
    rows = [
        {"user_id": "home", "kind": "open", "restaurant_id": "r1"},
        {"user_id": "home", "kind": "search"},
        {"user_id": "customer", "kind": "search"},
        {"user_id": "stranger", "kind": "search"},
    ]
    assert run(
        "clean/first_cities",
        "clean/checked_actions",
        select="line, city, row_status = 'kept'",
        raw_actions=raw(ACTIONS, [row | {"acted_at": f"{DAY} 12:00"} for row in rows]),
        cities=[*PURI, PURI[0] | {"city": "Pune"}],
        restaurants=LISTED,
        users=[{"user_id": "home", "city": "Pune"}],
        orders=[{"user_id": "customer", "city": "Puri"}],
    ) == [(1, "Puri", True), (2, "Pune", True), (3, "Puri", True), (4, None, False)]
