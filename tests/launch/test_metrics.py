"""Each metric against a small table. Every answer is worked out in the comments, from the definitions in the manual."""

import runpy
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from firstbite.measure.definitions import COUNTS, RATES
from firstbite.measure.intervals import Sums, interval
from shop import DAY, Shop, cli

assert date(2027, 3, 20) == DAY


def march(day_and_time):
    return f"2027-03-{day_and_time.replace(' ', 'T')}:00+05:30"


def sign_up(shop, city, **times):
    shop["users"] += [{"user_id": user, "city": city, "signed_up_at": march(at)} for user, at in times.items()]


def add_cohorts(shop):
    """Launched on 1 March, with no impression log."""
    shop.add_city("Cohort", date(2027, 3, 1), 2)
    sign_up(shop, "Cohort", a="02 10:00", b="02 10:00", c="02 10:00", d="03 10:00", e="03 10:00")
    sign_up(shop, "Cohort", f="13 23:59", g="14 00:01", h="19 10:00", later="21 00:01")
    shop["users"].append({"user_id": "early", "city": "Cohort", "signed_up_at": "2027-02-10T09:00:00+05:30"})
    shop["users"].append({"user_id": "undated", "city": "Cohort"})
    for user, at in [
        ("a", "02 12:00"), ("a", "09 12:00"),  # First after 2 hours. Back at the very end of 7 days.
        ("b", "09 10:00"), ("b", "16 10:01"),  # First after 168 hours, which is just in time. Back a minute late.
        ("c", "09 10:01"),  # A minute late. Their second order is cancelled.
        ("early", "01 10:00"), ("early", "01 20:00"), ("early", "02 20:00"),  # 10 hours after the launch.
        ("h", "19 11:00"), ("h", "19 20:00"),  # Quick, but the 7 days are not over.
        ("", "05 12:00"), ("", "05 13:00"),  # Guests are not one person who came back.
    ]:  # fmt: skip
        shop.order("Cohort-0", march(at), user)
    shop.order("Cohort-0", march("10 12:00"), "c", status="cancelled")
    shop.order("Cohort-0", march("03 12:00"), "d", status="cancelled")


def add_feed(shop):
    """Launched long ago. Feed-0 and Feed-1 are established, and Feed-2 is new."""
    shop.add_city("Feed", date(2026, 1, 1), 3)
    shop.restaurant("Feed-2")["listed_at"] = "2027-03-01"

    def visit(request, user, at, opens=(), cards=(0, 1, 2)):
        for position, n in enumerate(cards, start=1):
            shop.view(f"Feed-{n}", march(at), user, position, request, source="explore" if n == 2 else "popular")
        for n, when in opens:
            action = {"user_id": user, "acted_at": march(when), "kind": "open", "restaurant_id": f"Feed-{n}"}
            shop["actions"].append(action)

    shop.order("Feed-0", "2027-02-01T12:00:00+05:30", "old", rating=1)  # Before the impression log began.
    # New users' visits.
    visit("v1", "p", "10 12:00", [(2, "10 12:01"), (2, "10 12:02")])  # One card opened twice, and ordered.
    shop.order("Feed-2", march("10 12:10"), "p", rating=5)
    visit("v2", "q", "10 12:00", [(0, "10 13:01")])  # A bounce: the open and the order come after the hour.
    shop.order("Feed-0", march("10 13:01"), "q", rating=3)
    visit("v3", "r", "11 12:00")  # Not converted, and not a bounce.
    shop.order("Feed-2", march("11 12:10"), "r", status="cancelled")
    visit("v4", "", "11 12:00")  # A guest orders.
    shop.order("Feed-1", march("11 12:05"), "", request_id="v4")
    # Returning users' visits.
    visit("v5", "p", "12 12:00", cards=(0, 1))  # A bounce, since the open belongs to the later view.
    visit("v6", "p", "12 12:20", [(0, "12 12:21"), (1, "12 12:22")])  # Two orders.
    shop.order("Feed-0", march("12 12:30"), "p", rating=4)
    shop.order("Feed-2", march("12 12:35"), "p", rating=2)
    visit("v7", "old", "13 12:00", cards=(0,))  # A bounce.
    shop.order("Feed-1", march("14 12:00"), "old")
    visit("v8", "old", "20 23:30")  # Pending: its hour is not over.
    for n in range(101):  # 303 cards in a day is a scraper.
        visit(f"s{n}", "scraper", "15 12:00")


def add_newcomers(shop):
    """Launched on 1 March. The view floor here is 3 views in 14 days."""
    shop.add_city("Floor", date(2027, 3, 1), 8)
    shop.settings += "[cities.Floor.exploration]\nfloor_views = 3\n"
    listed = {3: "2027-03-07", 4: "2027-03-08", 6: "2027-02-01", 7: "2027-03-25"}
    for n, day in listed.items():
        shop.restaurant(f"Floor-{n}")["listed_at"] = day
    shop.restaurant("Floor-5")["closed_at"] = "2027-03-05"
    for n, days in {
        0: (1, 5, 14),  # Covered on its last day.
        1: (1, 5, 15),  # A day late. Floor-2 is never seen.
        3: (7, 8, 20),  # Covered. Its 14 days end today.
        4: (8, 9, 10),  # Has the views, but its 14 days are not over.
        6: (2, 3, 4),  # Listed early, so its clock starts at the launch. Covered.
    }.items():
        for day in days:
            shop.view(f"Floor-{n}", march(f"{day:02d} 12:00"), "viewer")


def add_cut_export(shop):
    """Launched long ago, and its orders are exported only from 5 March."""
    shop.add_city("Cut", date(2026, 1, 1), 1)
    shop["users"] += [{"user_id": user, "city": "Cut", "signed_up_at": "2026-06-01"} for user in ("w", "x")]
    sign_up(shop, "Cut", y="06 10:00", z="06 10:00")
    shop.order("Cut-0", march("05 12:00"), "w")
    shop.order("Cut-0", march("06 12:00"), "w")
    shop.order("Cut-0", march("06 16:00"), "y")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("metrics"), cities=())
    for add in add_cohorts, add_feed, add_newcomers, add_cut_export:
        add(shop)
    shop.add_city("Soon", DAY + timedelta(5), 1)
    return shop.write()


def measure(shop, *options):
    rows = cli("metrics", "--input", shop.input, "--date", DAY, "--json", *options).json()
    return {(row["city"], row["metric"], row["group"]): row for row in rows}


@pytest.fixture(scope="module")
def rows(tables):
    return measure(tables)


ANSWERS = [
    # City, metric, group, total, count, pending.
    # Mature: a, b, c, d, e, f and early, of whom a, b and early ordered in time. Pending: g and h.
    ("Cohort", "first_order_rate", "all", 3, 7, 2),
    ("Cohort", "time_to_first_order", "all", 2 + 168 + 10, 3, 2),
    # Mature: a, b, c and early, of whom a and early came back. Pending: h.
    ("Cohort", "second_order_rate", "all", 2, 4, 1),
    ("Cohort", "second_order_rate", "new_restaurants", 2, 4, 1),
    # Of old, p and q, only p came back in time, and only p began at the new restaurant.
    ("Feed", "second_order_rate", "new_restaurants", 1, 1, 0),
    ("Feed", "second_order_rate", "established_restaurants", 0, 2, 0),
    # Floor-0, 3 and 6 of Floor-0, 1, 2, 3 and 6. Floor-4 is pending, 5 closed early, and 7 is not listed yet.
    ("Floor", "new_restaurant_coverage", "all", 3, 5, 1),
    # v1, v4 and v6 of v1 to v7. v6 had two orders.
    ("Feed", "conversion_rate", "all", 3, 7, 1),
    ("Feed", "conversion_rate", "new_users", 2, 4, 0),
    ("Feed", "conversion_rate", "returning_users", 1, 3, 1),
    ("Feed", "orders_per_visit", "all", 4, 7, 1),
    ("Feed", "orders_per_visit", "returning_users", 2, 3, 1),
    # Five visits of three cards, one of two and one of one. Feed-2 is in the five.
    ("Feed", "orders_per_view", "all", 4, 18, 3),
    ("Feed", "orders_per_view", "new_users", 2, 12, 0),
    ("Feed", "orders_per_view", "new_restaurants", 2, 5, 1),
    ("Feed", "orders_per_view", "established_restaurants", 2, 13, 2),
    # Without the guest's three cards. One was opened in v1 and two in v6.
    ("Feed", "click_through_rate", "all", 3, 15, 3),
    ("Feed", "click_through_rate", "returning_users", 2, 6, 3),
    ("Feed", "click_through_rate", "new_restaurants", 1, 4, 1),
    # v2, v5 and v7, of the six that are not the guest's.
    ("Feed", "bounce_rate", "all", 3, 6, 1),
    ("Feed", "bounce_rate", "new_users", 1, 3, 0),
    # Six delivered since the log began: all but q's and old's came through the feed.
    ("Feed", "feed_order_share", "all", 4, 6, 0),
    ("Feed", "feed_order_share", "new_users", 2, 3, 0),
    ("Feed", "feed_order_share", "established_restaurants", 2, 4, 0),
    # Feed-2 was the explored card, and got orders in v1, v3 and v6.
    ("Feed", "exploration_rating", "all", 5 + 2, 2, 0),
    ("Feed", "exploration_rating", "new_users", 5, 1, 0),
    ("Feed", "exploration_cancellation_rate", "all", 1, 3, 0),
    ("Feed", "exploration_cancellation_rate", "returning_users", 0, 1, 0),
    ("Feed", "rating", "all", 1 + 5 + 3 + 4 + 2, 5, 0),
    ("Feed", "rating", "established_restaurants", 1 + 3 + 4, 3, 0),
    ("Feed", "cancellation_rate", "all", 1, 8, 0),
    # What w and x did in their first week is not in the export. That leaves y, who ordered once, and z.
    ("Cut", "first_order_rate", "all", 1, 2, 0),
    ("Cut", "second_order_rate", "all", 0, 1, 0),
    # Cities are pooled by their events. One without the input stays out.
    ("All new cities", "first_order_rate", "all", 3, 7, 2),
    ("All older cities", "cancellation_rate", "all", 1, 8 + 3, 0),
    ("All older cities", "feed_order_share", "all", 4, 6, 0),
]


@pytest.mark.parametrize(("city", "metric", "group", "total", "count", "pending"), ANSWERS)
def test_a_metric_has_the_answer_worked_out_from_its_definition(rows, city, metric, group, total, count, pending):
    row = rows[city, metric, group]
    assert (row["count"], row["pending"], row["status"]) == (count, pending, "ok")
    assert row["value"] == pytest.approx(total / count, abs=1e-6)
    assert row["low"] <= row["value"] <= row["high"]
    assert row["low"] < row["high"]


def test_the_counts_and_what_the_pending_have_done_so_far(rows):
    # Cohort: nine signed up by the day, and twelve orders were delivered. Feed: v1 to v8, without the scraper's.
    wanted = {("Cohort", "signups"): 9, ("Cohort", "orders"): 12, ("Feed", "visits"): 8, ("Cohort", "visits"): None}
    assert {key: rows[*key, "all"]["value"] for key in wanted} == wanted
    assert rows["Cohort", "first_order_rate", "all"]["so_far"] == 1  # Of g and h.
    assert (rows["Feed", "orders", "all"]["first_day"], rows["Feed", "orders", "all"]["last_day"]) == (
        "2027-02-01",
        "2027-03-20",
    )


def add_visits(shop, city, day, kind, visits, converted):
    """Each visit is another person's."""
    for n in range(visits):
        user = f"{city}-{day}-{kind}-{n}"
        if kind == "returning":
            shop.order(f"{city}-0", "2026-12-01T12:00:00+05:30", user)
        shop.view(f"{city}-0", march(f"{day:02d} 12:00"), user)
        if n < converted:
            shop.order(f"{city}-0", march(f"{day:02d} 12:05"), user)


def test_a_launch_is_compared_on_its_own_dates_and_with_its_own_mix_of_users(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Old", date(2026, 1, 1), 4)
    shop.add_city("New", date(2027, 3, 11), 4)
    for n in 1, 2, 3:
        shop.restaurant(f"Old-{n}")["listed_at"] = "2027-03-11"
    add_visits(shop, "Old", 5, "new", 200, 0)  # Before the launch.
    add_visits(shop, "Old", 12, "new", 100, 10)
    add_visits(shop, "Old", 12, "returning", 300, 150)
    add_visits(shop, "New", 12, "new", 90, 9)
    add_visits(shop, "New", 12, "returning", 10, 5)
    shop.settings += "[exploration]\nfloor_days = 5\n"
    rows = measure(shop.write(), "--days", 42)
    launch = rows["New", "conversion_rate", "all"]
    assert (launch["first_day"], launch["value"]) == ("2027-03-11", 0.14)
    # 0.9 x 10% + 0.1 x 50%. Unweighted, Old has 40% on those dates, and 26.7% over its own period.
    assert launch["older_low"] < launch["older_value"] == 0.14 < launch["older_high"]
    assert rows["Old", "conversion_rate", "all"]["value"] == pytest.approx(160 / 600, abs=1e-6)
    assert rows["New", "conversion_rate", "new_users"]["older_value"] == 0.1
    # Three restaurants are nothing to compare with.
    assert rows["Old", "new_restaurant_coverage", "all"]["count"] == 3
    assert rows["New", "new_restaurant_coverage", "all"]["older_value"] is None


def test_shelves_are_told_apart_and_a_home_screen_is_one_visit(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Home", date(2026, 1, 1), 4)
    for n in range(10):
        for card, (shelf, position) in enumerate([("order_again", 1), ("popular", 1), ("popular", 2), (None, 1)]):
            shop.view(f"Home-{card}", march("12 12:00"), f"u{n}", position, f"home{n}", shelf=shelf)
    for n, card in enumerate([0, 0, 0, 2]):
        shop.order(f"Home-{card}", march("12 12:05"), f"u{n}")
    shop["actions"] = [{"user_id": "u9", "acted_at": march("12 12:01"), "kind": "open", "restaurant_id": "Home-1"}]
    rows = measure(shop.write(), "--by", "meal", "--by", "area")
    wanted = {
        ("visits", "all"): (10, 10),
        ("conversion_rate", "all"): (0.4, 10),
        ("conversion_rate", "shelf:order_again"): (0.3, 10),
        ("conversion_rate", "shelf:feed"): (0, 10),
        ("orders_per_view", "all"): (0.1, 40),
        ("orders_per_view", "shelf:popular"): (0.05, 20),
        ("click_through_rate", "shelf:popular"): (0.05, 20),
        ("click_through_rate", "shelf:order_again"): (0, 10),
        ("orders", "meal:lunch"): (4, 4),
        ("orders", "meal:dinner"): (0, 0),
        ("conversion_rate", "area:North"): (0.4, 10),
    }
    assert {key: (rows["Home", *key]["value"], rows["Home", *key]["count"]) for key in wanted} == wanted
    table = cli("metrics", "--input", shop.input, "--date", DAY, "--by", "area").out
    assert {"shelf order_again 30.0%", "area North 4"} <= {" ".join(line.split()[:3]) for line in table.splitlines()}


def test_every_metric_has_a_worked_answer(rows):
    assert {answer[1] for answer in ANSWERS} | set(COUNTS) == {metric for _, metric, _ in rows}


@pytest.mark.parametrize(
    ("city", "metric", "group", "status", "note"),
    [
        ("Cohort", "conversion_rate", "all", "missing", "no impression log"),
        ("Cohort", "new_restaurant_coverage", "all", "missing", "no impression log"),
        ("Cohort", "rating", "all", "missing", "no ratings"),
        ("Feed", "first_order_rate", "all", "missing", "no sign-up times"),
        ("Floor", "click_through_rate", "all", "missing", "no opens"),
        ("Floor", "conversion_rate", "all", "missing", "no orders"),
        ("Floor", "exploration_cancellation_rate", "all", "missing", "no source"),
        ("Cohort", "cancellation_rate", "established_restaurants", "empty", "no orders to count"),
        ("Feed", "new_restaurant_coverage", "all", "empty", "no restaurants"),  # Feed-2 is older than the log.
        ("Soon", "first_order_rate", "all", "pending", "not launched"),
    ],
)
def test_what_cannot_be_known_says_why_and_is_not_zero(rows, city, metric, group, status, note):
    row = rows[city, metric, group]
    assert (row["value"], row["low"], row["high"], row["status"]) == (None, None, None, status)
    assert note in row["note"]


def test_a_period_counts_the_cohorts_that_came_due_in_it(tables):
    rows = measure(tables, "--days", 4, "--city", "cohort")
    assert {city for city, _, _ in rows} == {"Cohort", "All new cities", "All older cities"}
    # From 17 March: only f came due, and never ordered. The only first orders still open are h's.
    first, second = rows["Cohort", "first_order_rate", "all"], rows["Cohort", "second_order_rate", "all"]
    assert (first["value"], first["count"], first["pending"], first["city_group"]) == (0, 1, 2, "new")
    assert (second["value"], second["status"], second["pending"]) == (None, "pending", 1)


def test_the_table_for_people_and_a_company_with_one_city_that_names_none(tmp_path):
    shop = Shop(tmp_path, cities=())
    add_cohorts(shop)
    for user in shop["users"]:
        del user["city"]
    shop["orders"] = [order for order in shop["orders"] if "status" not in order]
    result = cli("metrics", "--input", shop.write().input, "--date", DAY)
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert any(line.startswith("First-order rate 42.9%") and line.endswith("7 sign-ups, 2 pending") for line in lines)
    assert "Bounce rate missing no impression log" in lines
    assert "Cancellations, all orders missing no cancelled orders in the export" in lines
    assert "All new cities" not in result.out


def sums_of(totals, sizes):
    totals, sizes = np.asarray(totals, float), np.asarray(sizes, float)
    return Sums(len(sizes), int(sizes.sum()), 0, totals.sum(), totals @ totals, totals @ sizes, sizes @ sizes)


@pytest.mark.parametrize("hits", [0, 3, 300, 1000])
def test_with_one_event_a_person_the_interval_is_wilsons(hits):
    found = interval(sums_of(np.arange(1000) < hits, np.ones(1000)), 1, counts_events=True)
    assert found == pytest.approx(tuple(binomtest(hits, 1000).proportion_ci(method="wilson")), abs=1e-4)


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 10_000)), min_size=1), st.sampled_from(list(RATES)))
def test_an_interval_holds_its_value_and_stays_on_the_scale(units, name):
    metric = RATES[name]
    sums = sums_of([round(part * size * min(metric.highest, 168)) for part, size in units], [n for _, n in units])
    low, high = interval(sums, metric.highest, counts_events=metric.counts_events)
    assert 0 <= low < high <= metric.highest
    assert low - 1e-9 <= sums.total / sums.size <= high + 1e-9


@pytest.mark.system
def test_the_intervals_hold_the_truth_about_95_times_in_100():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "metric_intervals.py"))
    covered = benchmark["coverage"](cities=500, people=200)
    assert len(covered) == len(RATES) - 1  # Coverage counts restaurants, whose interval is Wilson's.
    assert covered["firstbite"].between(0.91, 0.98).all(), covered
    assert 0.935 < covered["firstbite"].mean() < 0.965
    assert covered["events as independent"].max() < 0.88  # So the world does put the clustering to the test.


@pytest.mark.system
def test_spark_gives_the_same_figures(tables, rows):
    assert measure(tables, "--engine", "spark") == rows
