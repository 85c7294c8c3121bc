"""The store keeps what an export no longer has, and gives the feeds of the whole history."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import StoreError
from firstbite.ingest.archive import archive_tables
from firstbite.ingest.load import load_input
from firstbite.store.folder import Folder
from firstbite.store.lake.delta import commit, live_parts
from firstbite.store.lake.parts import write_part
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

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
        counts, logs = load_input(engine, Folder((shop.write() if write else shop).input), Settings(), day, store=store)
        archive_tables(engine, store, [row["city"] for row in shop["cities"]], logs)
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
    parts = set(shop.store.glob("private/lake/[a-z]*/*.parquet"))
    take_in(shop, write=False)
    assert set(shop.store.glob("private/lake/[a-z]*/*.parquet")) == parts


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
    shutil.rmtree(shop.store / "private/lake/_ledger")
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
        load_input(engine, Folder(shop.write().input), Settings(), DAY, store=Folder(shop.store))
        assert engine.rows("SELECT user_id FROM orders WHERE city = 'Konark'") == [{"user_id": "u"}]


def test_a_city_keeps_its_history_when_its_letter_case_changes(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    before = stored(shop)
    keep(shop, WINDOWS["whole days"])
    shop["cities"][0]["city"] = "PURI"
    take_in(shop)
    assert stored(shop) == {name: [row.replace("'Puri'", "'PURI'") for row in rows] for name, rows in before.items()}


def test_a_damaged_day_is_replaced_from_the_export_or_else_named(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    before, folder = stored(shop), shop.store / "private/lake/orders"
    next(folder.glob(f"{back(9)}-*")).write_bytes(b"damaged")
    take_in(shop)
    assert stored(shop) == before
    for part in folder.glob(f"{back(9)}-*"):
        part.write_bytes(b"damaged")
    keep(shop, WINDOWS["whole days"])
    with pytest.raises(StoreError, match=f"orders/{back(9)}-.* is damaged, and the export may no longer"):
        take_in(shop)


def test_an_analyst_reads_the_tables_with_duckdb(tmp_path):
    shop = logged_shop(tmp_path / "a b%20#")
    take_in(shop, EVE)
    take_in(shop)
    orders, views = (
        duckdb.read_parquet(DeltaTable(shop.store / "private/lake" / name).file_uris()) for name in ("orders", "views")
    )
    assert orders.aggregate("count(*), count(DISTINCT day), min(city)").fetchall() == [
        (len(shop["orders"]), 10, "Puri")
    ]
    assert views.sum("views").fetchall() == [(len(shop["impressions"]),)]
    assert "Puri-u" not in "".join(path.read_text() for path in shop.store.glob("private/lake/*/_delta_log/*.json"))


def test_cities_that_commit_at_once_each_keep_one_copy_of_every_day(tmp_path):
    store = Folder(tmp_path)
    rows = pa.table({"city": ["any"], "day": [DAY]})

    def replace_day(city):
        part = write_part(store, "private/lake/orders", rows, city, DAY)
        commit(store, "orders", rows.schema, lambda live: [part, *(other for other in live if other.city != city)])

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(replace_day, "abcdef" * 3))
    assert sorted(part.city for part in live_parts(store, "orders")) == list("abcdef")


def test_a_guests_rows_follow_a_link_that_comes_later_and_so_does_forget(tmp_path):
    shop = logged_shop(tmp_path)
    for guest in "guest-1", "guest-2":
        shop.order("Puri-1", back(8, "T12:00"), guest)
    take_in(shop)
    keep(shop, WINDOWS["whole days"])
    shop.order("Puri-1", back(1, "T12:00"), "guest-1")
    shop["identities"] = [{"anonymous_id": "guest-1", "user_id": "account"}]
    take_in(shop)
    shop["identities"] = []
    take_in(shop)
    assert [row["user_id"] for row in shop.stored("orders")].count("account") == 2

    assert cli("forget", "--store", shop.store, "--user", "account").code == 0
    shop["identities"] = [{"anonymous_id": "guest-2", "user_id": "account"}]
    shop.publish()
    assert not re.search(
        "guest-|account", str([pq.read_table(path).to_pydict() for path in shop.store.rglob("*.parquet")])
    )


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


def test_stored_rows_follow_a_new_spelling_of_the_ids(tmp_path):
    shop = logged_shop(tmp_path)
    take_in(shop)
    count = len(shop["orders"])
    keep(shop, WINDOWS["whole days"])
    shop.settings += '[input]\nuser_ids = "upper-case"'
    shop.publish()
    assert sum(row["user_id"].isupper() for row in shop.stored("orders")) == count
