"""The daily launch report, from one night on which each city has a different story."""

import csv
import io
import re
import shutil
from datetime import timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest

from browser import look_at
from firstbite.report.areas import stopped_areas
from firstbite.report.summary import newest_summary
from firstbite.store.folder import Folder
from firstbite.store.reports import report_path
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

HOSTILE_CITY = "=<img src=x onerror=alert(1)>../ପୁରୀ"
HOSTILE_AREA = '@SUM(1)"><svg onload=alert(2)>'
PAUSED = "=HYPERLINK(1)</td><script>alert(3)</script>"
STARVED = "+{{ 7 * 7 }}" + "Unbroken" * 12


def add_visits(shop, city, day, visits, converted, explored):
    """Every visit is a new user's, and sees the same ten cards. The last `explored` of them are exploration."""
    for n in range(visits):
        user, request = f"{city}-{day}-visitor{n}", f"{city}-{day}-{n}"
        for position in range(1, 11):
            source = "explore" if position > 10 - explored else "starter" if position == 1 else "popular"
            shop.view(f"{city}-{position - 1}", f"{day}T12:00:00", user, position, request, source=source)
        if n < converted:
            shop.order(f"{city}-{n % 9}", f"{day}T12:05:00", user, rating=5 - n % 2)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("report"), cities=("Older", "Quiet"), days=15)
    shop.add_city("Blocked", DAY - timedelta(200))
    for back in range(1, 15):  # The last day's orders have not arrived.
        shop.add_day("Blocked", DAY - timedelta(back), 60)
    shop.add_city(HOSTILE_CITY, DAY - timedelta(13), 24)
    shop.add_city("Today", DAY, 10)
    add_visits(shop, "Today", DAY, 250, 1, explored=2)
    shop.add_city("Soon", DAY + timedelta(3))
    shop["cities"].append({"city": "Nowhere", "timezone": "Mars/Olympus", "launch_date": DAY})
    for back in range(14):
        day = DAY - timedelta(back)
        add_visits(shop, "Older", day, 50, 20, explored=0 if back else 3)
        add_visits(shop, HOSTILE_CITY, day, 50, 6 if back < 7 else 18, explored=2 if back else 0)
        shop.add_day(HOSTILE_CITY, day, 20)
        if back:
            shop.order(f"{HOSTILE_CITY}-9", f"{day}T12:06:00", f"{HOSTILE_CITY}-{day}-visitor30", status="cancelled")
            shop.order(f"{HOSTILE_CITY}-9", f"{day}T19:00:00", f"let-down{back}", status="cancelled")
    shop.restaurant(f"{HOSTILE_CITY}-9")["name"] = PAUSED
    shop.restaurant(f"{HOSTILE_CITY}-12").update(name=STARVED, area=HOSTILE_AREA)
    shop.order(f"{HOSTILE_CITY}-12", f"{DAY}T19:00:00", "only-customer", rating=1)
    shop["users"].append({"user_id": "only-customer", "city": "Quiet", "signed_up_at": DAY - timedelta(9)})
    shop["starter_lists"] += [
        {"city": HOSTILE_CITY, "meal": "lunch", "cuisine": "Odia"},
        {"city": "Soon", "area": "Nort", "cuisine": "Odia"},
    ]
    result = shop.run()
    assert f"{HOSTILE_CITY}: published" in result.out, result.err
    return shop


def page(shop, city):
    return (shop.store / report_path(city, DAY)).read_text(encoding="utf-8")


def cells(shop, city):
    return list(csv.reader(io.StringIO((shop.store / report_path(city, DAY, "csv")).read_text(encoding="utf-8-sig"))))


def sheet(shop, city, **wanted):
    header, *rows = cells(shop, city)
    return [named for row in rows if wanted.items() <= (named := dict(zip(header, row, strict=True))).items()]


def titles(text):
    """Of what needs action, which must come before everything else."""
    first_section = text.split("<h2")[1]
    return [re.sub("<.+?>", "", title) for title in re.findall("<h3>(.+?)</h3>", first_section)]


def test_each_page_opens_with_what_needs_action(night):
    assert titles(page(night, "Quiet")) == ["Nothing today."]
    assert titles(page(night, "Older")) == ["Look: Exploration is far above its plan"]
    assert titles(page(night, "Blocked")) == titles(page(night, "Nowhere")) == ["Fix: No new feeds were published"]
    assert "timezone is not a name" in page(night, "Nowhere")
    (mistakes,) = titles(page(night, "Soon"))
    assert mistakes.startswith("Fix: The starter sheet has mistakes")
    assert "did you mean North?" in page(night, "Soon")
    assert titles(page(night, HOSTILE_CITY)) == [
        "Look: 1 new restaurant is paused",
        "Look: There are too few visitors for the new restaurants",
        "Look: Conversion has fallen",
        "Look: Exploration is far below its plan",
        "Look: Orders through exploration go worse than others",
    ]
    assert "14 new restaurants are starved of views" in page(night, HOSTILE_CITY)
    assert "against 36.0% in the week before and 40.0% in the older cities" in page(night, HOSTILE_CITY)
    assert titles(page(night, "Today")) == ["Look: Conversion is behind the older cities"]


def test_the_days_have_conversion_beside_the_older_cities_and_the_share_beside_its_plan(night):
    def series(metric):
        return [float(row["value"]) for row in sheet(night, HOSTILE_CITY, section="day", metric=metric)]

    assert series("conversion_rate") == [18 / 50] * 7 + [6 / 50] * 7
    assert series("older_conversion_rate") == [20 / 50] * 14
    assert series("planned_exploration_share") == [0.20] * 7 + [0.16] * 7
    assert series("exploration_share") == [0.2] * 13 + [0]
    assert series("starter_share") == [0.1] * 14
    assert page(night, HOSTILE_CITY).count("<svg") == 3
    assert series("visits") == [50] * 14
    # No city is compared with itself, and Older is the only other one with impressions.
    assert sheet(night, "Older", section="older_cities", metric="conversion_rate")[0]["status"] == "missing"


def words(text):
    return " ".join(re.sub("<style>.*</style>|<.+?>", " ", text, flags=re.DOTALL).split())


def test_the_first_day_shows_its_counts_and_no_chart(night):
    text = page(night, "Today")
    assert "The first day: 20 March" in text
    assert "Visits 250" in words(text)
    assert "Restaurants with 200 views 10 of 10 so far" in words(text)
    assert not re.search('Too early|<svg|class="columns"', text)


def test_the_tiles_the_csv_the_summary_and_the_metrics_command_agree(night):
    options = "--date", DAY, "--days", 42, "--by", "day", "--by", "area", "--by", "meal", "--json"
    rows = [row for row in cli("metrics", "--input", night.input, *options).json() if row["city"] == HOSTILE_CITY]
    printed = {(row["metric"], row["group"]): row for row in rows}
    for section, field in ("metric", "value"), ("older_cities", "older_value"):
        known = [row for row in sheet(night, HOSTILE_CITY, section=section) if row["value"]]
        assert len(known) > 10
        for row in known:
            same = printed[row["metric"], row["group"]]
            assert (float(row["value"]), row["first_day"], row["last_day"]) == (same[field], "2027-03-07", str(DAY))
    delivered = sum(row["restaurant_id"].startswith(HOSTILE_CITY) and "status" not in row for row in night["orders"])
    for by in "metric", "day", "area", "meal":
        assert sum(int(row["value"]) for row in sheet(night, HOSTILE_CITY, section=by, metric="orders")) == delivered
    tiles = f"Visits 700 On 20 March: 50 .* Orders {delivered} .* Conversion 24.0% ▼ worse .* like for like: 40.0%"
    assert re.search(f"Since the launch: 7 to 20 March .* {tiles}", words(page(night, HOSTILE_CITY)))
    summary = newest_summary(Folder(night.store), HOSTILE_CITY)
    assert [figure.value for figure in summary.figures] == ["700", str(delivered), "24.0%"]
    assert [paused.name for paused in summary.paused] == [PAUSED]
    table = pq.read_table(night.store / report_path(HOSTILE_CITY, DAY, "restaurants.parquet")).to_pandas()
    assert (table.views.sum(), table.orders.sum(), table.day.nunique()) == (7000, delivered, 14)


def test_one_citys_report_is_the_same_alone_as_among_all(night, tmp_path):
    assert report(night, night.store, tmp_path, "--city", "Today").code == 0
    assert (tmp_path / f"Today-{DAY}.html").read_text(encoding="utf-8") == page(night, "Today")


def test_an_area_that_stops_ordering_and_a_restaurant_that_never_sells_need_action(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY - timedelta(100))
    shop.restaurant("Puri-11")["name"] = "Passed Over"
    for back in range(21):
        day = DAY - timedelta(back)
        shop.add_day("Puri", day, 40)
        for n in range(4 * (back >= 7)):
            shop.order("Puri-0", f"{day}T13:00:00", f"east{back}-{n}", "East")
        for n in range(10):
            shop.view("Puri-11" if n % 2 else "Puri-0", f"{day}T12:00:00", f"visitor{back}-{n}")
            if n in (0, 2):
                shop.order("Puri-0", f"{day}T12:05:00", f"visitor{back}-{n}")
    shop["orders"] = [row for row in shop["orders"] if row["restaurant_id"] != "Puri-11"]
    shop.order("Puri-0", f"{DAY}T13:00:00", "loner", "Flat 4, Loner Street")
    shop.publish()
    text = page(shop, "Puri")
    assert titles(text) == ["Fix: East has stopped ordering", "Look: 1 restaurant is often seen and never ordered from"]
    assert "Since 14 March it had 0 orders" in text
    assert "Passed Over: 105 views" in text
    assert sheet(shop, "Puri", section="best_seller")[0]["restaurant_id"] == "Puri-0"
    assert "Loner" not in text


def test_steady_areas_and_quiet_weekends_raise_no_alarm_and_a_stop_is_soon_seen():
    random, usual = np.random.default_rng(0), np.array([1, 2, 4, 8, 16, 32, 64, 128])
    launches = random.poisson(usual[:, None] * np.linspace(1, 2, 42) * random.gamma(20, 1 / 20, (50, 8, 42)))
    alarmed = [any(any(stopped_areas(dict(enumerate(areas[:, :day])))) for day in range(1, 43)) for areas in launches]
    assert sum(alarmed) <= 3
    offices = [30, 30, 30, 30, 30, 0, 0]
    assert not any(stopped_areas({"Offices": offices * 3, "Homes": [100] * 21}))
    assert [stop.days for stop in stopped_areas({"East": [30] * 20 + [0], "Homes": [100] * 21})] == [1]
    assert [stop.days for stop in stopped_areas({"East": [2] * 7 + [0] * 7, "Homes": [100] * 14})] == [7]
    assert not any(stopped_areas({"East": [30] * 13 + [0] * 7 + [25], "Homes": [100] * 21}))


def test_the_hand_over_is_the_local_orders_against_the_pretend_ones(night):
    lunches = sum(
        row["restaurant_id"].startswith(HOSTILE_CITY) and row["area"] == "South" and row["ordered_at"][11:13] in "12 13"
        for row in night["orders"]
    )
    parts = {row["group"]: row for row in sheet(night, HOSTILE_CITY, section="hand_over", area="South")}
    # Older orders count for a little less.
    assert 0.7 * lunches / (0.7 * lunches + 10) < float(parts["lunch"]["value"]) <= lunches / (lunches + 10)
    assert (parts["dinner"]["value"], parts["dinner"]["note"]) == ("", "no starter list")


def test_starved_and_paused_restaurants_are_named_with_their_figures(night):
    def figures(number):
        rows = sheet(night, HOSTILE_CITY, restaurant_id=f"'{HOSTILE_CITY}-{number}")
        return {row["metric"]: row["value"] for row in rows} | {"status": rows[0]["status"]}

    assert figures(9).items() >= {"status": "paused", "views": "700", "cancelled": "26"}.items()
    assert figures(12) == {"status": "starved", "age_days": "14", "views": "0", "views_due": "200", "orders": "1"}


def test_no_figure_is_one_persons_and_a_missing_input_is_named(night):
    (first_orders,) = sheet(night, "Quiet", section="metric", metric="first_order_rate")
    assert (first_orders["value"], first_orders["note"]) == ("", "too few people to tell")
    assert "No impression log" in page(night, "Quiet")
    assert "There are no orders before 6 March" in page(night, "Quiet")
    for file in night.store.glob("private/reports/*/*"):
        assert not re.search(
            r"only-customer|visitor\d|let-down|-u\d", file.read_text(encoding="utf-8", errors="ignore")
        )


def test_names_stay_text(night):
    text, rows = page(night, HOSTILE_CITY), cells(night, HOSTILE_CITY)
    assert not re.search("<script|<img|<svg onload|<link|url\\(", text)
    assert "&lt;script&gt;alert(3)" in text
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]
    assert {f"'{name}" for name in (HOSTILE_CITY, HOSTILE_AREA, PAUSED, STARVED)} <= {c for row in rows for c in row}
    assert len(list(night.store.glob("private/reports/*/*"))) == 4 * len(night["cities"]) - 1  # Nowhere has no table.


def report(shop, store, out, *options, day=DAY):
    return cli("report", "--input", shop.input, "--store", store, "--date", day, "--out", out, *options)


def test_the_command_writes_what_the_night_wrote(night, tmp_path):
    result = report(night, night.store, tmp_path)
    assert len(result.out.splitlines()) == len(night["cities"]), result.err
    for file in night.store.glob("private/reports/*/*"):
        assert (tmp_path / f"{file.parent.name}-{file.name}").read_bytes() == file.read_bytes()
    assert report(night, tmp_path / "mistyped", tmp_path).code == 4


def test_a_page_says_so_where_the_input_is_simulated(live, tmp_path):
    (live.input / "SIMULATED.txt").touch()
    assert report(live, live.store, tmp_path).code == 0
    assert "Simulated data" in (tmp_path / f"Puri-{DAY}.html").read_text()
    assert "Simulated" not in page(live, "Puri")


def test_with_no_record_of_the_night_the_log_is_used_and_damage_is_reported(night, tmp_path):
    store = shutil.copytree(night.store, tmp_path / "store", ignore=shutil.ignore_patterns("private"))
    next(store.glob("public/releases/Older/*/exploration.json")).write_text("{}")
    assert cli("block", "--store", store, "--city", "Quiet", "--restaurant", "Quiet-1").code == 0
    assert report(night, store, tmp_path).code == 0
    older, quiet, blocked = ((tmp_path / f"{city}-{DAY}.html").read_text() for city in ("Older", "Quiet", "Blocked"))
    assert titles(older)[0] == "Fix: The published feeds cannot be read"
    assert titles(quiet) == ["Nothing today."]
    assert "by hand: Pizza House 1." in quiet
    assert f"no release for {DAY}" in blocked


def test_a_held_city_and_a_log_that_stopped_are_pointed_out(live):
    for back in range(1, 4):
        add_visits(live, "Puri", DAY - timedelta(back), 50, 0, explored=0)
    assert live.command("rollback").code == 0
    live.run("--override", "impressions.stale")
    assert titles(page(live, "Puri")) == [
        "Look: The city is held on earlier feeds",
        "Look: A failed check was overridden",
        "Look: No feed visits were logged for the day",
    ]


@pytest.mark.system
@pytest.mark.parametrize("width", [320, 390, 768, 1280])
def test_in_a_browser_the_page_fits_and_names_stay_text(night, width):
    seen = look_at(page(night, HOSTILE_CITY), width)
    assert seen["too_wide"] == []
    assert all(name in seen["text"] for name in (HOSTILE_CITY, HOSTILE_AREA, PAUSED, STARVED))
    assert not {"script", "img", "link"} & set(seen["tags"])
    assert not [name for name in seen["attributes"] if name.startswith("on") or name in ("src", "href")]
    assert len(seen["lines"]) == 5
    assert min(seen["lines"]) > 150


@pytest.mark.system
def test_in_a_browser_the_launch_check_fits_a_phone(night, tmp_path):
    cli("launch-check", "--input", night.input, "--city", HOSTILE_CITY, "--out", tmp_path / "page.html")
    seen = look_at((tmp_path / "page.html").read_text(encoding="utf-8"), 320)
    assert seen["too_wide"] == []
    assert HOSTILE_AREA in seen["text"]


@pytest.mark.system
def test_spark_writes_the_same_report(night, tmp_path):
    assert report(night, night.store, tmp_path, "--engine", "spark").code == 0
    for file in night.store.glob("private/reports/*/*"):
        assert (tmp_path / f"{file.parent.name}-{file.name}").read_bytes() == file.read_bytes()


@pytest.mark.parametrize(("orders", "title"), [(0, "No orders were delivered"), (2, "Next to nobody is ordering")])
def test_a_launch_day_with_sign_ups_and_no_orders_needs_action(tmp_path, orders, title):
    shop = Shop(tmp_path, cities=())
    for city, launch in ("Puri", DAY), ("Soon", DAY + timedelta(1)):
        shop.add_city(city, launch)
        shop["users"] += [{"user_id": f"{city}{n}", "city": city, "signed_up_at": f"{DAY} 10:00"} for n in range(408)]
    shop.order("Puri-0", f"{DAY - timedelta(3)} 13:00", "tester")
    shop.add_day("Puri", DAY, orders)
    shop.publish()
    assert titles(page(shop, "Puri")) == [f"Fix: {title}"]
    assert f"408 sign-ups, {orders} delivered orders" in page(shop, "Puri")
    assert titles(page(shop, "Soon")) == ["Nothing today."]
