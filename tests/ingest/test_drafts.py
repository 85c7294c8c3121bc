"""`init --from` judges by values too, and writes down all that a night would otherwise have to guess."""

import tomllib

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from firstbite.errors import RejectedError
from shop import cli
from test_files import read  # noqa: F401

# ruff: noqa: F811  (`read` is a fixture.)

HEADER = "order_id,user_id,restaurant_id,ordered_at"
DAILY = {
    "orders/2027-03-04.csv": f"{HEADER},status\n1,u,7,03/04/2027 13:00,delivered\n",
    "orders/2027-03-13.csv": f"{HEADER},order_status\n2,u,7,03/13/2027 13:00,cancelled\n",
}


def draft(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    result = cli("init", "--from", folder)
    assert result.code == 0, result.err
    return tomllib.loads((folder / "firstbite.toml").read_text()), result.err


def test_what_only_another_file_shows_is_settled_by_the_draft_and_not_by_a_night(read, tmp_path):
    with pytest.raises(RejectedError, match=r"2027-03-04\.csv, row 2: 03/04/2027 13:00 could have its day"):
        read(DAILY)
    settings, _ = draft(tmp_path, {})
    assert settings["tables"]["orders"] == {
        "date_order": "month-first",
        "columns": {"status": ["status", "order_status"]},
    }
    assert read(DAILY, "SELECT day(local_at), status FROM orders", **settings) == [(4, "delivered"), (13, "cancelled")]


def test_an_id_is_the_column_that_joins(tmp_path):
    stores = "".join(f"{n},K{n}x,Cafe {n},Puri\n" for n in range(1, 21))
    sales = "".join(f"{n},u{n},{n % 3 + 1},K{n % 20 + 1}x,2027-03-01 12:00\n" for n in range(60))
    files = {
        "stores.csv": f"id,ref,name,city\n{stores}",
        "sales_2027-03.csv": f"id,customer,items,site,created\n{sales}",
    }
    tables = draft(tmp_path, files)[0]["tables"]
    assert tables["restaurants"]["columns"]["restaurant_id"] == "ref"
    assert tables["orders"]["columns"]["restaurant_id"] == "site"
    assert tables["orders"]["file"] == "sales_*.csv"
    assert 'or another fits better: "items"' in (tmp_path / "firstbite.toml").read_text()


def test_scales_and_spellings_are_written_down(tmp_path):
    files = {
        "restaurants.csv": 'restaurant_id,city,price\n7.0,Puri,"99,50 for one"\n7.1,Puri,300 for two\n',
        "users.csv": "user_id,diet\nAB-1,veg\n",
        "orders.csv": f"{HEADER},rating\n1,ab-1,7.0,2027-03-01 12:00,1\n2,ab-1,7.1,2027-03-01 13:00,0\n",
    }
    settings, _ = draft(tmp_path, files)
    assert settings["input"] == {"user_ids": "lower-case", "restaurant_ids": "dotted"}
    assert settings["tables"]["restaurants"] == {"decimal_mark": ",", "price_for": 2, "columns": {}}
    assert settings["tables"]["orders"]["values"] == {"rating": {"0": "1", "1": "5"}}


def test_an_id_like_7_0_beside_7_1_is_kept_only_by_a_setting(read):
    files, query = {"users.csv": "user_id\n7.0\n7.1\n"}, "SELECT user_id FROM users"
    with pytest.raises(RejectedError, match='user_ids = "dotted"'):
        read(files)
    assert read(files, query, input={"user_ids": "dotted"}) == [("7.0",), ("7.1",)]


def test_a_lake_table_is_drafted_whole_and_dishes_become_the_menu(tmp_path):
    rows = pa.table({"vendor_id": ["a", "b", "c"], "name": ["A", "B", "C"], "town": ["Puri", "Pune", "Gone"]})
    write_deltalake(tmp_path / "gold" / "vendors", rows, partition_by=["town"])
    DeltaTable(tmp_path / "gold" / "vendors").delete("town = 'Gone'")
    tables = draft(tmp_path, {"dishes.csv": "id,vendor_id,dish_name,cost\n1,a,Dal,90\n2,a,Rice,40\n"})[0]["tables"]
    assert tables["restaurants"] == {"file": "gold/vendors", "columns": {"restaurant_id": "vendor_id", "city": "town"}}
    assert tables["menu_items"]["columns"] == {"restaurant_id": "vendor_id", "name": "dish_name", "price": "cost"}
    assert (tmp_path / "cities.csv").read_text().split()[1:] == ["Pune,,,", "Puri,,,"]


def test_orders_alone_are_drafted_and_their_lines_are_not_restaurants(tmp_path):
    files = {
        "items.csv": "id,order_id,name\n1,50,Tea\n2,50,Bun\n",
        "orders.csv": "order_id,shop_name,order_time\n50,Tea Stop,2027-03-01 12:00\n",
    }
    settings, said = draft(tmp_path, files)
    assert list(settings["tables"]) == ["orders"]
    assert settings["tables"]["orders"]["constants"] == {"user_id": ""}
    assert "Fill in restaurants.csv" in said


def test_files_whose_headers_differ_a_little_are_one_table(tmp_path):
    files = {
        "sales_jan.csv": f"{HEADER}\n1,u,7,2027-01-01 12:00\n",
        "sales_feb.csv": f"{HEADER},coupon\n2,u,7,2027-02-01 12:00,X\n",
        "restaurants.csv": "restaurant_id,city\n7,Puri\n",
    }
    settings, said = draft(tmp_path, files)
    assert settings["tables"]["orders"]["file"] == "sales*.csv"
    assert "left out" not in said
