"""The store keeps what an export no longer has, and gives the feeds of the whole history."""

import shutil
from datetime import timedelta

import pytest

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import StoreError
from firstbite.ingest.archive import archive_tables
from firstbite.ingest.load import load_input
from firstbite.store.folder import Folder
from shop import DAY, Shop, cli

EVE = DAY - timedelta(1)
TIMES = {"orders": "ordered_at", "impressions": "shown_at", "actions": "acted_at"}


def logged_shop(folder, days=10):
    shop = Shop(folder, days=days, daily=20)
    for order in shop["orders"]:
        who, where, at = order["user_id"], order["restaurant_id"], order["ordered_at"].replace(":15:", ":05:")
        shop.view(where, at, who)
        shop["actions"].append({"user_id": who, "acted_at": at, "kind": "open", "restaurant_id": where})
    return shop


def keep(shop, wanted):
    for table, column in TIMES.items():
        shop[table] = [row for row in shop[table] if wanted(row[column])]


def take_in(shop, day=DAY, write=True):
    """A night's reading and storing, without the release between them."""
    store = Folder(shop.store)
    with DuckEngine(day, Settings()) as engine:
        counts, days = load_input(engine, Folder((shop.write() if write else shop).input), Settings(), day, cache=store)
        archive_tables(engine, store, [row["city"] for row in shop["cities"]], days)
    assert all(count.rows_in == count.kept + count.duplicates + count.set_aside for count in counts.values())
    return counts


def stored(shop):
    return {table: sorted(map(str, shop.stored(table))) for table in TIMES}


def back(days, clock=""):
    return f"{DAY - timedelta(days)}{clock}"


WINDOWS = {
    "whole days": lambda at: at >= back(3),
    "from the middle of a day": lambda at: at >= back(3, "T12"),
    "from the middle of the first day": lambda at: at >= back(9, "T09"),
    "the new day alone": lambda at: at >= back(0),
    "with a few older rows": lambda at: at >= back(3) or at.startswith(back(7, "T08")),
    "with the first days too": lambda at: at >= back(3, "T12") or at < back(6),
    "with a day missing": lambda at: not at.startswith(back(4)),
}


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
def test_a_window_leaves_the_tables_of_the_whole_export(tmp_path, window):
    whole, shop = logged_shop(tmp_path / "whole"), logged_shop(tmp_path / "window")
    take_in(whole)
    take_in(shop, EVE)
    keep(shop, window)
    assert take_in(shop)["orders"].rows_in == len(shop["orders"])
    assert stored(shop) == stored(whole)


def test_stored_days_are_not_cleaned_again_night_after_night(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    keep(shop, WINDOWS["whole days"])
    take_in(shop)
    days = set(shop.store.glob("private/cache/*/day.json"))
    take_in(shop, write=False)
    assert set(shop.store.glob("private/cache/*/day.json")) == days


def test_a_window_gives_the_release_of_the_whole_export_and_forget_reaches_its_history(tmp_path):
    whole, shop = logged_shop(tmp_path / "whole"), logged_shop(tmp_path / "window")
    early = shop["orders"][-1]["user_id"]
    whole.publish()
    shop.publish(day=EVE)
    keep(shop, WINDOWS["whole days"])
    assert "earlier rows that the export no longer has" in shop.publish().err
    assert shop.status()["release_id"] == whole.status()["release_id"]

    assert early in str(stored(shop))
    assert cli("forget", "--store", shop.store, "--user", early).code == 0
    shutil.rmtree(shop.store / "private/cache", ignore_errors=True)
    shop.publish()
    assert stored(shop) == {
        name: [row for row in rows if f"'{early}'" not in row] for name, rows in stored(whole).items()
    }


def test_rows_that_are_corrected_or_taken_out_of_the_export_change_in_the_store(tmp_path):
    shop, clean = logged_shop(tmp_path / "shop"), logged_shop(tmp_path / "clean")
    for one, at in ((shop, back(30, "T12:00")), (clean, back(2, "T12:00"))):
        one.order("Puri-1", at, "misdated")
    for n in range(100):
        shop.order("Puri-0", back(4, "T13:00"), f"fake-{n}")
    take_in(shop)
    shop["orders"] = clean["orders"]
    take_in(shop)
    take_in(clean)
    assert stored(shop) == stored(clean)


def test_a_late_update_reaches_an_order_that_only_the_store_has(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop, EVE)
    count, old = len(shop["orders"]), shop["orders"][-1]
    keep(shop, WINDOWS["whole days"])
    shop["orders"].append(old | {"status": "cancelled", "updated_at": back(0, "T10:00")})
    take_in(shop)
    assert len(orders := shop.stored("orders")) == count
    assert [row["order_id"] for row in orders if row["status"] == "cancelled"] == [old["order_id"]]


def test_a_city_that_was_quiet_for_the_whole_window_keeps_its_history(tmp_path):
    shop = Shop(tmp_path, days=2, daily=5)
    shop.add_city("Konark", DAY - timedelta(9))
    shop.order("Konark-0", back(5, "T13:00"), "u")
    take_in(shop)
    shop["orders"].pop()
    with DuckEngine(DAY, Settings()) as engine:
        load_input(engine, Folder(shop.write().input), Settings(), DAY, cache=Folder(shop.store))
        assert engine.rows("SELECT user_id FROM orders WHERE city = 'Konark'") == [{"user_id": "u"}]


def test_a_city_keeps_its_history_when_its_letter_case_changes(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    before = stored(shop)
    keep(shop, WINDOWS["whole days"])
    shop["cities"][0]["city"] = "PURI"
    take_in(shop)
    assert stored(shop) == before


def test_a_damaged_day_is_replaced_from_the_export_or_else_named(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    before, part = stored(shop), shop.store / f"private/tables/orders/city=Puri/day={back(9)}/part.parquet"
    part.write_bytes(b"damaged")
    take_in(shop)
    assert stored(shop) == before
    part.write_bytes(b"damaged")
    keep(shop, WINDOWS["whole days"])
    with pytest.raises(StoreError, match=f"day={back(9)}/part.parquet is damaged"):
        take_in(shop)


def test_a_restaurant_that_leaves_the_catalogue_leaves_the_feeds_and_keeps_its_orders(tmp_path):
    shop = logged_shop(tmp_path)
    shop.settings = "[training]\nmin_examples = 50\n"
    take_in(shop)
    before = stored(shop)
    shop["restaurants"].remove(gone := shop.restaurant("Puri-2"))
    shop.publish()
    assert stored(shop) == before
    assert "Puri-2" not in shop.feed()

    keep(shop, WINDOWS["whole days"])
    take_in(shop)
    shop["restaurants"].append(gone)
    shop.publish()
    assert stored(shop) == before
    assert "Puri-2" in shop.feed()


@pytest.mark.parametrize("counter", [lambda row: row["ordered_at"][:10], lambda row: row["restaurant_id"]])
def test_order_numbers_that_start_again_are_not_duplicates(tmp_path, counter):
    shop, last = Shop(tmp_path, days=6, daily=20), {}
    for row in shop["orders"]:
        row["order_id"] = last[counter(row)] = last.get(counter(row), 0) + 1
    for days in (1, 2):
        shop.order("Puri-0", back(days, "T23:00"), "regular", order_id=999, updated_at=back(days, "T23:30"))
    count = len(shop["orders"])
    shop["orders"].append(shop["orders"][0] | {"status": "cancelled"})
    assert take_in(shop)["orders"].duplicates == 1
    orders = shop.stored("orders")
    assert len({row["order_id"] for row in orders}) == len(orders) == count
    assert sum(row["status"] == "cancelled" for row in orders) == 1

    keep(shop, lambda at: at >= back(3, "T12"))
    take_in(shop)
    assert shop.stored("orders") == orders
