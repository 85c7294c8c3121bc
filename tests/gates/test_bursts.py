"""Bursts of new accounts, and days that failed their gate, must not move a list."""

import json
from datetime import timedelta

import pytest

from shop import DAY, Shop

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)


def crowd(shop, restaurant, count, *, day=DAY, minutes=60, name="bot", **more):
    for n in range(count):
        hour, minute = divmod(9 * 60 + n * minutes // count, 60)
        shop.order(restaurant, f"{day}T{hour:02d}:{minute:02d}:00", name and f"{name}{n}", **more)


def open_restaurants(shop, *numbers):
    for n in numbers:
        shop["restaurants"].append(shop.restaurant("Puri-0") | {"restaurant_id": f"Puri-{n}", "listed_at": EVE})


def paused(shop):
    newcomers = json.loads((shop.release_folder() / "exploration.json").read_text())["restaurants"]
    return {row["restaurant_id"] for row in newcomers if row["paused_for"]}


def launch_day(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY)
    shop.add_day("Puri", DAY, 80)
    return shop


LIFTS = {
    "in an hour": lambda shop: crowd(shop, "Puri-8", 40),
    "through the day": lambda shop: crowd(shop, "Puri-8", 40, minutes=720),
    "as guests": lambda shop: crowd(shop, "Puri-8", 25, name=None),
    "and back again": lambda shop: [crowd(shop, "Puri-8", 30, day=DAY - timedelta(back)) for back in (9, 1, 0)],
    "on three days": lambda shop: [crowd(shop, "Puri-8", 20, day=DAY - timedelta(n), name=f"b{n}-") for n in range(3)],
}


@pytest.mark.parametrize("burst", LIFTS)
def test_a_burst_of_new_accounts_lifts_no_restaurant_and_is_reported(live, burst):
    before = live.shares()["Puri-8"]
    LIFTS[burst](live)
    assert "Biryani House 8 (Puri-8): " in live.publish().err
    assert live.shares()["Puri-8"] < before + 0.03
    report = next(live.store.glob(f"private/reports/Puri/{DAY}*.html")).read_text()
    assert "A burst of new accounts was weighed down" in report
    assert "bot1" not in report


def test_new_accounts_pause_no_rival_but_regulars_do(shop):
    open_restaurants(shop, 20, 21, 22)
    crowd(shop, "Puri-20", 4, status="cancelled")
    crowd(shop, "Puri-21", 8, minutes=720, name="critic", rating=1)
    for regular in shop["orders"][-200:-194]:
        shop.order("Puri-22", f"{DAY} 13:00", regular["user_id"], status="cancelled")
    assert "(Puri-20): 4 new accounts cancelled or rated it badly" in shop.publish().err
    assert paused(shop) == {"Puri-22"}


def test_a_launch_day_counts_in_full(tmp_path):
    shop = launch_day(tmp_path)
    crowd(shop, "Puri-8", 60, minutes=720, name="fan")
    crowd(shop, "Puri-11", 12, minutes=720, name="let-down", status="cancelled")
    assert "burst" not in shop.publish().err
    assert shop.ready_list()["restaurant_ids"][0] == "Puri-8"
    assert paused(shop) == {"Puri-11"}


def test_a_burst_on_a_launch_day_is_told_by_its_hour(tmp_path):
    shop = launch_day(tmp_path)
    open_restaurants(shop, 20)
    crowd(shop, "Puri-8", 40)
    crowd(shop, "Puri-20", 5, name="critic", status="cancelled")
    assert "burst" in shop.publish().err
    assert "Puri-8" not in shop.ready_list()["restaurant_ids"][:2]
    assert not paused(shop)


def test_a_campaign_that_brings_new_people_everywhere_is_no_burst(shop):
    for n, row in enumerate(shop["orders"][:150]):
        shop.order(row["restaurant_id"], f"{DAY}{row['ordered_at'][10:]}", f"invited{n}", row["area"])
    assert "burst" not in shop.publish().err


def test_a_day_that_failed_stays_out_of_the_lists_until_it_is_corrected(live):
    before = live.shares()["Puri-8"]
    live.add_day("Puri", DAY + timedelta(1), 60)
    live.add_day("Puri", DAY + timedelta(2), 60)
    wrong = live["orders"][-120:-60]
    for row, regular in zip(wrong, live["orders"][-400:], strict=False):
        row |= {"restaurant_id": "Puri-8", "user_id": regular["user_id"]}
    wrong[0]["user_id"] = "only that day"
    assert "[orders.top_restaurant]" in live.run(day=DAY + timedelta(1)).err
    live.publish(day=DAY + timedelta(2))
    assert live.shares()["Puri-8"] < before + 0.01
    assert live.feed(user_id="only that day").index("Puri-8") < live.feed().index("Puri-8")
    for n, row in enumerate(wrong[20:]):
        row["restaurant_id"] = f"Puri-{n % 4}"
    live.publish(day=DAY + timedelta(2))
    assert live.shares()["Puri-8"] > before + 0.01


def test_a_day_that_was_overridden_goes_on_counting(live):
    before = live.shares()["Puri-8"]
    for regular in live["orders"][-400:-340]:
        live.order("Puri-8", f"{DAY + timedelta(1)}{regular['ordered_at'][10:]}", regular["user_id"])
    live.add_day("Puri", DAY + timedelta(2), 60)
    live.publish("--override", "orders.top_restaurant", day=DAY + timedelta(1))
    live.publish(day=DAY + timedelta(2))
    assert live.shares()["Puri-8"] > before + 0.03
