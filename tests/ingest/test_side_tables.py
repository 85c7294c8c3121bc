"""Menus, temporary closures and identities, from the input to the feeds."""

from datetime import date, datetime, timedelta

import pytest

from shop import DAY, Shop, cli, ids, request
from test_files import read  # noqa: F401

pytestmark = pytest.mark.slow

# ruff: noqa: F811  (`read` is a fixture.)

TOMORROW = DAY + timedelta(1)


def test_dishes_fill_the_menu_and_an_empty_price_and_diet(read):
    files = {
        "restaurants.csv": "restaurant_id,city,price,diet,menu_text\n007,Puri,400,mixed,Thali\n7,Puri,,,\n8,Puri,,,\n",
        "menu_items.csv": "restaurant_id,name,price,diet\n007,Dal,100,veg\n7,Idli,₹40,veg\n7,Vada,60,veg\n"
        "7,Vada,60,veg\n8,Soup,,veg\n8,Stew,,\n9,Tea,10,veg\n",
    }
    assert read(files, "SELECT restaurant_id, menu_text, price, diet FROM restaurants") == [
        ("007", "Thali, Dal", 400, "mixed"),
        ("7", "Idli, Vada", 200, "veg"),  # A meal costs four dishes at the one that has both prices.
        ("8", "Soup, Stew", None, "mixed"),
    ]
    count = read.counts["menu_items"]
    assert (count.kept, count.duplicates, count.set_aside) == (5, 1, 1)


@pytest.mark.parametrize(
    ("since", "until", "days"),
    [
        ("2027-03-10", "2027-03-11", [10, 11]),
        ("2027-03-10 00:00:00", "2027-03-10 00:00:00", [10]),
        ("2027-03-10 18:00", "2027-03-12 09:00", [11]),
        ("2027-03-09T18:30Z", "2027-03-10T06:30Z", [10]),
        ("2027-03-19", "", [19, 20]),
        ("2027-03-19", "9999-12-31", [19, 20]),
        ("2027-03-21", "2027-03-22", []),
        ("2027-03-12", "2027-03-10", []),
    ],
)
def test_the_days_that_a_closure_covers(read, since, until, days):
    files = {"closures.csv": f"restaurant_id,from,until\n7,{since},{until}\n"}
    assert read(files, "SELECT day FROM closed_days") == [(date(2027, 3, day),) for day in days]


def test_a_closure_reaches_a_held_and_a_blocked_city_and_ends_by_itself(live):
    def shown(day):
        return set(ids(live.client().feed(request(at=f"{day}T13:00:00+05:30"), 12, explore=False)))

    everyone = shown(TOMORROW)
    assert live.command("rollback").code == 0
    live["closures"] = [{"restaurant_id": "Puri-0", "from": TOMORROW, "until": TOMORROW}]
    live.publish()
    assert everyone - shown(TOMORROW) == {"Puri-0"}
    live["closures"] = [{"restaurant_id": "Puri-2", "from": TOMORROW, "until": TOMORROW + timedelta(1)}]
    assert live.run(day=TOMORROW).code == 4 or live.last_run()["cities"]["Puri"]["failures"]
    assert everyone - shown(TOMORROW) == {"Puri-0", "Puri-2"}  # Input that failed its gate reopens nothing.
    assert everyone - shown(TOMORROW + timedelta(1)) == {"Puri-2"}
    assert shown(TOMORROW + timedelta(2)) == everyone


def test_each_guest_has_one_account_by_the_links_made_so_far(read):
    links = "g1,u1,\ng2,u2,2027-03-02\ng2,u1,2027-03-03\ng3,u1,2027-03-21 00:10\ng4,old,\nold,u2,\nu1,u1,\n"
    rows = read({"identities.csv": f"anonymous_id,user_id,linked_at\n{links}"}, "SELECT * FROM identities")
    assert [row[:2] for row in rows] == [("g1", "u1"), ("g2", "u2"), ("g4", "u2"), ("old", "u2")]
    assert rows[1][2] == datetime(2027, 3, 1, 18, 30)
    assert "several accounts" in read.counts["identities"].warnings[0].reason


def test_a_guests_orders_count_for_their_account_and_go_when_it_is_forgotten(tmp_path):
    shop = Shop(tmp_path, days=9, daily=25)
    for back in range(3):
        shop.order("Puri-10", f"{DAY - timedelta(back)}T13:00:00", "device-17")
    shop["identities"] = [{"anonymous_id": "device-17", "user_id": "account-5"}]
    shop.publish()
    assert shop.feed(user_id="account-5", shelf="order_again") == ["Puri-10"]
    assert cli("forget", "--store", shop.store, "--user", "account-5").code == 0
    shop["identities"] = []
    shop.publish()
    assert not {"device-17", "account-5"} & {row["user_id"] for row in shop.stored("orders")}
    assert shop.feed(user_id="device-17", shelf="order_again") == []
