"""Rows in against rows out, for sql/gates/. The samples' queries are in test_contracts.py."""

from datetime import datetime

import pytest

from sql_rows import DAY, ago, run, table

PURI = [{"city": "Puri", "timezone": "Asia/Kolkata", "launch_date": ago(200)}]
HERE, FAR = {"lat": 20.0, "lon": 85.0}, {"lat": 22.0, "lon": 85.0}
NO_SKIPPED_DAYS = table("city day:date")
VISITS = "city day:date user_id cards:integer"


def order(user, restaurant="r1", day=DAY, at="12:00", **more):
    moment = f"{day} {at}"
    ids = {"order_id": f"{user} {restaurant} {moment}", "user_id": user, "restaurant_id": restaurant}
    return ids | {"city": "Puri", "day": day, "ordered_at": moment, "local_at": moment, "status": "delivered"} | more


def restaurant(restaurant_id, **more):
    return {"restaurant_id": restaurant_id, "city": "Puri", "listed_day": ago(200), "is_delisted": False} | more


def test_customer_days_has_an_account_once_a_day_and_each_guests_order():
    orders = [
        order("a", "r2", at="09:30", status="cancelled"),
        order("a", "r1", at="20:00", **HERE),
        order("b", at="13:00", **FAR),
        order(None, at="14:00", area="North"),
        order(None, at="15:00"),
    ]
    columns = "hour, restaurant_id, cancelled, guest, unplaced, located, far"
    assert run("gates/customer_days", select=columns, orders=orders, restaurants=[restaurant("r1", **HERE)]) == [
        (9, "r1", 1, 0, 0, 1, 0),
        (13, "r1", 0, 0, 0, 1, 1),
        (14, "r1", 0, 1, 0, 0, 0),
        (15, "r1", 0, 1, 1, 0, 0),
    ]


def test_activity_counts_people_in_their_first_hour():
    orders = [order("a", at="09:00"), order("a", at="20:00"), order("b", at="09:59"), order("a", day=ago(1))]
    viewers = [{"city": "Puri", "day": DAY, "hour": 8, "active": 5}]
    assert run("gates/customer_days", "gates/activity", orders=orders, viewer_hours=viewers) == [
        ("impressions", "Puri", DAY, 8, 5),
        ("orders", "Puri", ago(1), 12, 1),
        ("orders", "Puri", DAY, 9, 2),
    ]


def test_mixes_are_shares_of_people_and_of_rows_that_are_neither_copies_nor_later():
    orders = [order("a", status="cancelled", **HERE), order("b", **FAR), order(None, "r2")]
    row_statuses = [("kept", DAY)] * 3 + [
        ("duplicate", DAY),
        ("no status", DAY),
        ("after the date of the run", ago(-1)),
    ]
    card_row_statuses = [("kept", 90, False), ("no position", 10, False), ("no time", 7, True)]
    assert run(
        "gates/customer_days",
        "gates/mixes",
        select="log, measure, hits, trials",
        orders=orders,
        restaurants=[restaurant("r1", **HERE)],
        row_statuses_of_orders=[
            {"city": "Puri", "day": day, "row_status": row_status, "n": 1} for row_status, day in row_statuses
        ],
        row_statuses_of_impressions=[
            {"city": "Puri", "day": DAY, "row_status": row_status, "n": n, "is_undated": undated}
            for row_status, n, undated in card_row_statuses
        ],
    ) == [
        ("impressions", "set_aside", 10, 100),
        ("orders", "cancelled", 1, 3),
        ("orders", "far", 1, 3),
        ("orders", "guests", 1, 3),
        ("orders", "set_aside", 1, 4),
        ("orders", "top_restaurant", 2, 3),
        ("orders", "unplaced", 1, 3),
    ]


def test_catalogues_count_restaurants_far_from_most_of_their_recent_customers():
    orders = [
        *(order("a", "r1", **FAR), order("b", "r1", **HERE)),
        *(order("c", "r2", **FAR), order("d", "r2", ago(28), **HERE)),
    ]
    checked = [{"city": "Puri", "row_status": row_status, **HERE} for row_status in ("kept", "kept", "duplicate")]
    assert run(
        "gates/customer_days",
        "gates/catalogues",
        select="city, restaurants, set_aside, reason, lat, located, far",
        orders=orders,
        cities=[*PURI, {"city": "Cuttack"}],
        restaurants=[restaurant("r1", **HERE), restaurant("r2", **HERE)],
        checked_restaurants=[*checked, {"city": "Puri", "row_status": "no diet", **FAR}],
    ) == [("Cuttack", 0, 0, None, None, 0, 0), ("Puri", 2, 1, "no diet", 20.0, 2, 1)]


def test_customer_cities_say_who_is_recent_and_who_is_in_users():
    orders = [order("a", day=ago(27)), order("a", day=ago(28), city="Cuttack"), order("b"), order(None)]
    assert run("gates/customer_cities", orders=orders, users=[{"user_id": "a"}]) == [
        ("Cuttack", "a", False, True),
        ("Puri", "a", True, True),
        ("Puri", "b", True, False),
    ]


def test_coverage_gives_the_other_cities_known_share_and_the_idle_users():
    orders = [order("a"), order("b"), *(order(f"c{n}", city="Cuttack") for n in range(10))]
    users = [{"user_id": f"c{n}"} for n in range(5)] + [{"user_id": "idle", "city": "Puri"}, {"user_id": "nowhere"}]
    assert run("gates/customer_cities", "gates/coverage", orders=orders, users=users) == [
        ("Cuttack", 0, 0.1),
        ("Puri", 0.25, 1),
    ]


def test_heavy_users_are_past_a_limit_on_the_runs_day_and_count_once():
    orders = [order("both")] * 21 + [order("at the limit")] * 20 + [order("eve", day=ago(1))] * 30 + [order(None)] * 30
    cards = [("both", 21), ("scraper", 15), ("scraper", 6), ("reader", 20), (None, 99)]
    visits = table(VISITS, [{"city": "Puri", "day": DAY, "user_id": user, "cards": n} for user, n in cards])
    assert run("gates/heavy_users", parameters={"daily_view_cap": 10}, orders=orders, visits=visits) == [("Puri", 2)]


def test_user_joins_count_respelt_ids_known_customers_and_each_diets_lean():
    users = [{"user_id": "veg", "diet": "veg"}, {"user_id": "AB-1"}, {"user_id": "007"}, {"user_id": "omnivore"}]
    orders = [
        *(order("veg", "meat"), order("veg", "meat", ago(1)), order("veg", "greens", ago(2)), order("veg", "both")),
        *(order("omnivore", "greens", ago(20)), order("ab1", "unknown"), order("stranger", "unknown", ago(1))),
    ]
    diets = {"meat": "non_veg", "greens": "veg", "both": "mixed", "unknown": None}
    assert run(
        "gates/user_joins",
        cities=PURI,
        users=users,
        orders=orders,
        restaurants=[restaurant(name, diet=diet) for name, diet in diets.items()],
        visits=table(VISITS, [{"city": "Puri", "day": DAY, "user_id": "7.0"}]),
    ) == [("Puri", 2, 1, 2, 1, 3, 2, 2, 1, 0.25, 1, -1.0)]


def test_still_trading_needs_a_delivery_over_a_day_after_the_closure():
    restaurants = [restaurant(name, closed_at=f"{ago(1)} 12:00") for name in ("late", "within a day", "cancelled")]
    orders = [
        order("a", "late", at="12:01"),
        order("a", "within a day"),
        order("a", "cancelled", at="18:00", status="cancelled"),
    ]
    assert run("gates/still_trading", orders=orders, restaurants=restaurants) == [("Puri", "late")]


def recent_requests(select, orders, total=100, **tables):
    tables = {"cities": PURI, "restaurants": [restaurant("r1")], "skipped_days": NO_SKIPPED_DAYS} | tables
    totals = [{"city": "Puri", "orders": total}]
    return run("gates/recent_requests", select=select, orders=orders, totals=totals, **tables)


def test_recent_requests_are_one_delivery_for_each_person_and_restaurant():
    orders = [
        *(order("a", area="twice"), order("a", day=ago(1), area="twice"), order("b", "shut", area="after closing")),
        *(order("c", status="cancelled"), order("d", day=ago(14)), order("e", day=ago(3)), order("f", day=ago(11))),
    ]
    assert recent_requests(
        "area, was_closed",
        orders,
        cities=[PURI[0] | {"launch_date": ago(10)}],
        restaurants=[restaurant("r1"), restaurant("shut", closed_at=f"{ago(5)} 00:00")],
        skipped_days=[{"city": "Puri", "day": ago(3)}],
    ) == [("after closing", True), ("twice", False)]


def test_recent_requests_stop_at_200():
    assert recent_requests("count(*), max(request)", [order(str(n)) for n in range(230)]) == [(200, 200)]


def test_recent_requests_take_first_cards_only_where_orders_are_few():
    card = {"city": "Puri", "day": DAY, "request_id": "q", "restaurant_id": "r1"}
    cards = [card | {"position": n, "user_id": str(n), "local_at": f"{DAY} 0{n}:00"} for n in (1, 2)]
    assert recent_requests("local_at", [], total=19, impressions=cards) == [(datetime(2027, 3, 20, 1),)]
    assert recent_requests("local_at", [], total=20, impressions=cards) == []


def from_patrons(*files, select, orders, cities=PURI, skipped_days=NO_SKIPPED_DAYS):
    restaurants = [restaurant(name) for name in {row["restaurant_id"] for row in orders}]
    tables = {"orders": orders, "restaurants": restaurants, "cities": cities, "skipped_days": skipped_days}
    return run(
        "gates/patrons", *files, select=select, city_horizons=[{"city": "Puri", "first_day": ago(111)}], **tables
    )


def test_patrons_are_new_for_a_week_from_their_first_order_in_any_city():
    orders = [
        *(order("old", day=ago(7), city="Cuttack"), order("old", rating=2)),
        *(order("new", day=ago(6)), order("new", status="cancelled"), order(None), order(None, at="13:00")),
    ]
    skipped = [{"city": "Puri", "day": ago(6)}]
    assert from_patrons(select="user_id, is_new, complained, was_served", orders=orders, skipped_days=skipped) == [
        ("new", 1, 1, 0),
        ("old", 0, 1, 1),
        (None, 1, 0, 1),
        (None, 1, 0, 1),
    ]


def newcomers(count, restaurant_id, **more):
    return [order(f"{restaurant_id} {n}", restaurant_id, **more) for n in range(count)]


def test_crowds_are_new_accounts_far_beyond_a_restaurants_pull():
    history = [order(f"regular {n}", "r1", ago(10)) for n in range(99)]

    def crowds(orders):
        return from_patrons("gates/crowds", select="restaurant_id, trust", orders=history + orders)

    # With no past of its own, it may expect (9 + 1) / 100 of them.
    assert crowds(newcomers(20, "r2") + newcomers(9, "r1")) == [("r2", pytest.approx(0.1 / 20))] * 20
    assert crowds(newcomers(6, "r2") + newcomers(9, "r1")) == []


def test_crowds_on_a_launch_day_are_those_that_come_all_at_once():
    spread = [order(f"u{n}", f"r{n % 6}", at=f"{n:02d}:00") for n in range(24)]
    favourite = [order(f"fan {n}", "liked", at=f"{n:02d}:30") for n in range(15)]
    rows = from_patrons("gates/crowds", select="restaurant_id, trust", orders=spread + favourite + newcomers(15, "hit"))
    assert rows == [("hit", pytest.approx(1 / 45))] * 15


def test_pile_ons_count_as_one_person_unless_regulars_bear_them_out():
    def pile_ons(orders, **options):
        return from_patrons("gates/pile_ons", select="restaurant_id, trust", orders=orders, **options)

    angry = [order(f"u{n}", at=f"{8 + 3 * n:02d}:00", rating=1) for n in range(4)]
    regulars = [order("regular", day=ago(30)), order("regular", status="cancelled")]
    assert pile_ons(angry) == [("r1", 0.25)] * 4
    assert pile_ons(angry[:2]) == []
    assert pile_ons(angry + regulars) == []
    assert pile_ons(angry, cities=[PURI[0] | {"launch_date": ago(13)}]) == []  # They are hours apart.


def test_recent_bursts_name_restaurants_with_three_accounts_in_two_days():
    orders = [
        *newcomers(3, "hostile", day=ago(1), status="cancelled"),
        *(order(None, "guests", at=f"1{n}:00") for n in range(3)),
        *newcomers(2, "few"),
        *newcomers(5, "old", day=ago(2)),
    ]
    keys = {(row["day"], row["restaurant_id"], row["user_id"]) for row in orders}
    bursts = [{"city": "Puri", "day": day, "restaurant_id": name, "user_id": user} for day, name, user in keys]
    restaurants = [restaurant(name, name=name.title()) for name in ("hostile", "guests", "few", "old")]
    assert run("gates/recent_bursts", orders=orders, bursts=bursts, restaurants=restaurants) == [
        ("Puri", "guests", "Guests", 3, False),
        ("Puri", "hostile", "Hostile", 3, True),
    ]


def test_city_vegetarians_are_those_who_live_or_ordered_there_or_belong_nowhere():
    homes = {"resident": "puri", "visitor": "Cuttack", "elsewhere": "Cuttack", "nowhere": None}
    assert run(
        "gates/city_vegetarians",
        live_profiles=[{"city": "Puri", "profiles": "p"}],
        live_vegetarians=[{"profiles": "p", "user_id": user, "city": city} for user, city in homes.items()],
        customer_cities=[{"city": "Puri", "user_id": "visitor"}],
        users=[{"user_id": "resident", "diet": "veg"}, {"user_id": "visitor", "diet": "non_veg"}],
    ) == [("Puri", "nowhere", True), ("Puri", "resident", False), ("Puri", "visitor", True)]


def test_missing_vegetarians_are_gone_from_users_or_no_longer_veg():
    live = [{"user_id": user} for user in ("kept", "changed", "gone")]
    users = [{"user_id": "kept", "diet": "veg"}, {"user_id": "changed"}]
    assert run("gates/missing_vegetarians", live_vegetarians=live, users=users) == [(2,)]


def test_losses_are_counted_in_every_city_and_doubted_only_in_the_doubted_ones():
    people = [("Puri", "a", True), ("Puri", "b", False), ("Cuttack", "c", True)]
    rows = [{"city": city, "user_id": user, "is_lost": is_lost} for city, user, is_lost in people]
    assert run("gates/vegetarian_losses", city_vegetarians=rows) == [("Cuttack", 1, 1), ("Puri", 2, 1)]
    assert run("gates/doubted_vegetarians", city_vegetarians=rows, doubted_cities=[{"city": "Puri"}]) == [("Puri", "a")]
