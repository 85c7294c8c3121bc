"""Rows in against rows out, for sql/daily/."""

from datetime import datetime

import pytest

from firstbite.ingest.tables import IMPRESSIONS
from sql_rows import DAY, ago, contract_schema, raw, run, table

CARDS = contract_schema("impressions").empty_table().drop_columns(["outcome", "weight"]).schema
SPAN = {
    "from_day": DAY,
    "to_day": DAY,
    "read_from": datetime(2027, 3, 19),
    "read_until": datetime(2027, 3, 22),
    "attribution_minutes": 30,
}
CLOCK = {"restaurant_id": "r1", "city": "Puri", "timezone": "Asia/Kolkata", "fixed_minutes": 330}
CLOCKS = [CLOCK | {"established_day": ago(-1)}, CLOCK | {"restaurant_id": "r2", "established_day": DAY}]


def card(request, at, user="a", restaurant="r1", day=DAY, **more):
    times = {"day": day, "shown_at": f"{day} {at}", "local_at": f"{day} {at}", "meal": "lunch"}
    ids = {"city": "Puri", "request_id": request, "restaurant_id": restaurant, "user_id": user}
    return ids | times | {"position": 1, "shelf": "feed"} | more


def order(order_id, at, user="a", **more):
    times = {"day": DAY, "ordered_at": f"{DAY} {at}", "local_at": f"{DAY} {at}"}
    return (
        {"city": "Puri", "order_id": order_id, "user_id": user, "restaurant_id": "r1", "status": "delivered"}
        | times
        | more
    )


def from_cards(*files, select, cards, view_cap=100, **tables):
    files, parameters = [f"daily/{name}" for name in files], SPAN | {"daily_view_cap": view_cap}
    return run(
        *files, select=select, parameters=parameters, cards=table(CARDS, cards), restaurant_clocks=CLOCKS, **tables
    )


def test_an_order_goes_to_its_own_request_or_else_the_latest_view_in_the_window():
    cards = [card("early", "11:50"), card("late", "12:00"), card("guest", "12:00", None)]
    orders = [
        order("by request", "12:10", request_id="early"),
        order("by user", "12:10"),
        order("at the limit", "12:30"),
        order("too late", "12:31"),
        order("before", "11:49"),
        order("by a guest", "12:10", None, request_id="guest"),
        order("by an unknown guest", "12:10", None),
    ]
    assert from_cards("attributions", select="order_id, request_id", cards=cards, orders=orders) == [
        ("at the limit", "late"),
        ("by a guest", "guest"),
        ("by request", "early"),
        ("by user", "late"),
    ]


def test_a_tap_is_an_open_after_the_latest_view_in_the_window():
    cards = [card("early", "11:50"), card("late", "12:00", area="North")]
    action = {"user_id": "a", "restaurant_id": "r1", "day": DAY}
    kinds = [("open", "12:05"), ("open", "12:31"), ("skip", "12:06")]
    actions = [action | {"kind": kind, "acted_at": f"{DAY} {at}"} for kind, at in kinds]
    rows = from_cards("taps", select="request_id, is_new, area_key", cards=cards, actions=actions)
    assert rows == [("late", True, "north")]


def test_a_visit_counts_its_cards_by_source_and_is_pending_near_midnight():
    cards = [
        card("q", "12:00", source="explore"),
        card("q", "12:01", restaurant="r2", source="starter", position=10),
        card("q", "12:02", restaurant="r2", source="random", position=11),
        card("night", "23:30"),
        card("eve", "12:00", day=ago(1)),
    ]
    columns = "request_id, hour, is_pending, cards, sourced_cards, new_cards, top_cards, explore_cards, starter_cards"
    assert from_cards("visits", select=columns, cards=cards) == [
        ("night", 23, True, 1, 0, 1, 0, 0, 0),
        ("q", 12, False, 3, 3, 1, 2, 1, 1),
    ]


def test_viewer_hours_count_an_account_once_and_each_guests_request():
    cards = [card("1", "09:00"), card("2", "12:00"), card("3", "12:00", None), card("4", "12:30", None)]
    assert from_cards("visits", "viewer_hours", select="hour, active", cards=cards) == [(9, 1), (12, 2)]


def test_impressions_get_an_outcome_and_a_heavy_viewers_weigh_less():
    cards = [card("1", "12:00"), card("2", "12:00", "b"), card("3", "23:45", "c")]
    cards += [card(f"scraped {n}", "12:00", "scraper", "r2") for n in range(4)]
    orders = [
        order("1", "12:05"),
        order("2", "12:06", status="cancelled"),
        order("3", "12:05", "b", status="cancelled"),
    ]
    files, given = ("attributions", "visits", "impressions"), {"cards": cards, "orders": orders, "view_cap": 2}
    assert from_cards(*files, select="DISTINCT user_id, outcome, weight", **given) == [
        ("a", "ordered", 1),
        ("b", "cancelled", 1),
        ("c", "pending", 1),
        ("scraper", "missed", 0.25),
    ]
    views = from_cards(*files, "views", select="restaurant_id, views, settled, ordered", **given)
    assert views == [("r1", 3, 2, 1), ("r2", 1, 1, 0)]


def test_exposure_is_each_cards_affinity_against_the_days_average():
    cards = [card("1", "12:00", affinity=3.0), card("1", "12:00", restaurant="r2", affinity=1.0)]
    cards += [card("2", "12:00", restaurant="r3"), card("pending", "23:50", affinity=20.0)]
    files = "attributions", "visits", "impressions", "views"
    exposures = from_cards(*files, select="restaurant_id, exposure", cards=cards)
    assert exposures == [("r1", 1.5), ("r2", 0.5), ("r3", 1)]


def exported(request, at, **more):
    shown = {"shown_at": at, "shown_at_is_utc": False}
    return {"request_id": request, "restaurant_id": "r1", "position": 1} | shown | more


def from_export(*files, select, rows, clocks=CLOCKS, **tables):
    return run(
        *(f"daily/{name}" for name in ("repeated_impressions", "checked_impressions", *files)),
        select=select,
        parameters=SPAN,
        raw_impressions=raw(IMPRESSIONS, rows),
        restaurant_clocks=clocks,
        meal_hours=[{"hour": 12, "meal": "lunch"}],
        **tables,
    )


@pytest.mark.parametrize("fixed_minutes", [330, None])
def test_an_impression_gets_both_times_its_meal_and_its_viewers_area(fixed_minutes):
    rows = [exported("local", f"{DAY} 12:00", user_id="a"), exported("utc", f"{DAY} 06:30", shown_at_is_utc=True)]
    clocks = table("restaurant_id city timezone fixed_minutes:integer", [CLOCK | {"fixed_minutes": fixed_minutes}])
    users = [{"user_id": "a", "city": "Puri", "area": "North"}]
    noon = datetime(2027, 3, 20, 6, 30), datetime(2027, 3, 20, 12), "lunch", "feed"
    assert from_export(
        select="request_id, shown_at, local_at, meal, shelf, area", rows=rows, clocks=clocks, users=users
    ) == [
        ("local", *noon, "North"),
        ("utc", *noon, None),
    ]


def test_the_days_rows_are_kept_or_set_aside_and_a_card_counts_once_in_24_hours():
    rows = [
        *(exported("again", f"{ago(1)} 12:00"), exported("again", f"{DAY} 12:00")),
        *(
            exported("next day", f"{ago(1)} 12:00"),
            exported("next day", f"{DAY} 12:01"),
            exported("new", f"{DAY} 13:00"),
        ),
        exported("unknown", f"{DAY} 12:00", restaurant_id="r9"),
        exported("untimed", None, problem="shown_at is empty"),
        exported("tomorrow", f"{ago(-1)} 00:00"),
    ]
    checked = from_export(select="city, day, file, line, row_status, warning", rows=rows)
    columns = "city day:date file line:integer row_status warning"
    names = [column.partition(":")[0] for column in columns.split()]
    of_the_day = [dict(zip(names, row, strict=True)) for row in checked if row[1] in (DAY, None)]
    assert run(
        "daily/row_statuses", select="row_status, line, n, is_undated", checked_rows=table(columns, of_the_day)
    ) == [
        ("duplicate", 2, 1, False),
        ("kept", 4, 2, False),
        ("restaurant_id is not in the restaurants table", 6, 1, False),
        ("shown_at is empty", 7, 1, True),
    ]
