from datetime import timedelta
from itertools import product

import pyarrow as pa
import pytest

from firstbite.aggregate.position import USUAL_EXPONENT, attention_by_shelf, position_exponent
from shop import DAY, Shop, request


def test_lists_follow_each_areas_orders(live):
    assert live.ready_list("North")["restaurant_ids"][0] == "Puri-0"
    assert live.ready_list("South")["restaurant_ids"][0] == "Puri-1"
    assert sum(live.shares().values()) == pytest.approx(1)


def test_recent_orders_count_for_more(tmp_path):
    shop = Shop(tmp_path, days=0)
    for back, n in product(range(60), range(6)):
        shop.order("Puri-2" if back < 25 else "Puri-0", f"{DAY - timedelta(back)} 13:00", f"u{back}-{n}")
    shop.publish()
    assert shop.ready_list()["restaurant_ids"][:2] == ["Puri-2", "Puri-0"]


@pytest.mark.parametrize("restaurants", [[10], [10, 8, 6, 4, 2]])
def test_one_order_does_not_top_a_thin_cell(shop, restaurants):
    shop["orders"] = [row for row in shop["orders"] if "T17" not in row["ordered_at"] or row["area"] == "South"]
    for n, restaurant in enumerate(restaurants):
        shop.order(f"Puri-{restaurant}", f"{DAY} 17:00", f"new{n}", order_id=f"thin{n}")
    shop.publish()
    assert shop.ready_list(meal="snacks")["restaurant_ids"][0] in ("Puri-0", "Puri-2")


def test_one_account_barely_moves_a_list_and_guests_are_many(live):
    before = live.shares()["Puri-8"]
    for _ in range(500):
        live.order("Puri-8", f"{DAY} 13:00", "runaway")
    assert "1 account(s) did far more" in live.publish().err
    assert live.shares()["Puri-8"] < before + 0.015
    for back, _ in product(range(20), range(10)):
        live.order("Puri-8", f"{DAY - timedelta(back)} 13:00", None)
    live.publish()
    assert live.ready_list()["restaurant_ids"][0] == "Puri-8"


def test_with_impressions_a_list_rewards_orders_per_view(tmp_path):
    """Puri-0 sells the most only because it is always shown, and first. Puri-2 converts three times as well."""
    shop = Shop(tmp_path, days=0)
    for back, n in product(range(10), range(100)):
        at, user = f"{DAY - timedelta(back)} 13:00", f"u{back}-{n}"
        shop.view("Puri-0", at, user)
        if n < 20:
            shop.view("Puri-2", at, user, position=2)
        if n < 4 or n >= 90:
            shop.order("Puri-2" if n < 4 else "Puri-0", at, user)
    shop.publish()
    assert shop.shares()["Puri-2"] > 2 * shop.shares()["Puri-0"]


def test_a_restaurant_is_not_credited_for_being_shown_to_its_fans(tmp_path):
    """Both sell alike, but Puri-0 was shown only to people who were four times as likely to want it."""
    shop = Shop(tmp_path, days=0)
    for back, n, (restaurant, affinity) in product(range(10), range(50), [("Puri-0", 4), ("Puri-2", 1)]):
        at, user = f"{DAY - timedelta(back)} 13:00", f"{restaurant} {back}-{n}"
        shop.view(restaurant, at, user, affinity=affinity)
        if n < 4:
            shop.order(restaurant, at, user)
    shop.publish()
    assert shop.shares()["Puri-2"] > 2 * shop.shares()["Puri-0"]


def test_a_card_says_how_well_it_suits_its_viewer(live):
    def affinities(**fields):
        asked, client = request(**fields), live.client()
        rows = client.impressions(asked, client.feed(asked, 12, explore=False))
        return {row["restaurant_id"]: row["affinity"] for row in rows}

    assert set(affinities().values()) == {1}
    fond = affinities(favourite_cuisines=["Pizza"])
    assert {restaurant for restaurant in fond if fond[restaurant] > 2} == {"Puri-1", "Puri-5", "Puri-9"}
    assert affinities(favourite_cuisines=["Pizza"], recent_orders=["Puri-1"])["Puri-1"] == 1
    assert 15 < affinities(recent_opens=["Puri-3"])["Puri-3"] <= 20


def test_position_is_told_apart_from_quality():
    """The better restaurant is mostly on top, which a plain rate by position would put down to attention."""
    rows = [
        {"restaurant_id": name, "position": position, "views": views, "orders": views * rate * position**-0.4}
        for name, rate, counts in [("good", 0.1, (90_000, 10_000)), ("poor", 0.02, (10_000, 90_000))]
        for position, views in zip((1, 5), counts, strict=True)
    ]
    assert position_exponent(pa.Table.from_pylist(rows)) == pytest.approx(0.4, abs=0.01)
    assert position_exponent(pa.Table.from_pylist([rows[0], rows[3]])) == USUAL_EXPONENT


def test_a_city_with_no_orders_has_every_list_or_a_flag(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY + timedelta(1))
    for row in shop["restaurants"]:
        row |= {"opening_hours": "11:00-23:00", "delivery_km": 5}
        row["diet"] = "non_veg" if row["area"] == "South" else row["diet"]
    assert "Too little data to train" in shop.publish().err
    for area, meal, diet in product(
        (None, "North", "South"), ("breakfast", "lunch", "snacks", "dinner"), ("any", "veg")
    ):
        found = shop.ready_list(area, meal, diet)
        assert found["no_supply"] == (meal == "breakfast" or (area, diet) == ("South", "veg"))
        assert found["no_supply"] == (not found["restaurant_ids"])
    assert sorted(shop.feed()) == sorted(f"Puri-{n}" for n in range(0, 12, 2))


def test_a_shelf_has_its_own_attention():
    """The better restaurant is mostly on the shelf, which gets a quarter of the feed's attention."""
    rows = [
        {"shelf": shelf, "restaurant_id": name, "position": position, "views": views}
        | {"orders": views * rate * level * position**-exponent}
        for name, rate, counts in (("good", 0.2, (1e4, 9e4, 1e4)), ("poor", 0.05, (9e4, 1e4, 1e4)))
        for (shelf, exponent, level), views in zip(
            (("feed", 0.4, 1), ("new_here", 1.2, 0.25), ("order_again", 0.7, 3)), counts, strict=True
        )
        for position in (1, 4)
    ]
    fitted = {shelf: (exponent, level) for shelf, exponent, level in attention_by_shelf(pa.Table.from_pylist(rows))}
    assert fitted["feed"] == pytest.approx((0.4, 1), abs=0.02)
    assert fitted["new_here"] == pytest.approx((1.2, 0.25), abs=0.02)
    assert fitted["order_again"][1] == 0


@pytest.mark.parametrize("is_ordered", [True, False])
def test_order_again_cards_say_nothing_of_general_appeal(tmp_path, is_ordered):
    shop = Shop(tmp_path, days=0)
    for n in range(600):
        day, user = DAY - timedelta(n % 6), f"u{n}"
        restaurant = ("Puri-0", "Puri-4")[n // 6 % 2]
        shop.view(restaurant, f"{day}T13:00:00", user)
        if n // 12 % 5 == 0:
            shop.order(restaurant, f"{day}T13:05:00", user)
        shop.view("Puri-0", f"{day}T13:10:00", f"regular{n}", shelf="order_again")
        if is_ordered:
            shop.order("Puri-0", f"{day}T13:15:00", f"regular{n}")
    shop.publish()
    shares = shop.shares()
    assert shares["Puri-0"] / shares["Puri-4"] == pytest.approx(1, abs=0.2)


def test_closed_days_do_not_count_against_a_restaurant(tmp_path):
    shop = Shop(tmp_path, days=0)
    for back, _ in product(range(30), range(10)):
        for restaurant in ["Puri-0", "Puri-2", "Puri-6", "Puri-10"] + ["Puri-4", "Puri-8"] * (back >= 10):
            shop.order(restaurant, f"{DAY - timedelta(back)}T13:15:00", f"u{len(shop['orders'])}")
    since, until = DAY - timedelta(9), DAY + timedelta(1)
    shop["closures"] = [{"restaurant_id": "Puri-4", "from": f"{since}T00:00:00", "until": f"{until}T00:00:00"}]
    shop.publish()
    shares = shop.shares()
    assert shares["Puri-4"] / shares["Puri-0"] == pytest.approx(1, abs=0.2)
    assert shares["Puri-8"] / shares["Puri-0"] < 0.5
    market = shop.client().release("Puri").market
    assert market.stats["idle"][market.catalogue.index["Puri-4"]] == 0
