from datetime import datetime, timedelta

import pyarrow.parquet as pq
import pytest

from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow


def test_every_row_is_accounted_for(shop):
    good = len(shop["orders"])
    shop["orders"] += [dict(row) for row in shop["orders"][:3]]
    shop.order("nowhere", f"{DAY} 12:00", "u")
    shop.order("Puri-0", "yesterday", "u")
    shop.order("Puri-0", f"{DAY - timedelta(3)} 12:00", "u", status="lost")
    shop.order("Puri-0", f"{DAY + timedelta(1)} 12:00", "u")
    shop.order("Puri-0", f"{DAY} 12:00", "u", rating="great")
    shop.publish()

    count = shop.last_run()["tables"]["orders"]
    assert (count["rows_in"], count["kept"], count["duplicates"], count["set_aside"]) == (good + 8, good + 1, 3, 4)
    assert count["warnings"][0]["reason"] == "rating is not a number from 0 to 5"
    assert len(shop.stored("orders")) == good + 1
    aside = pq.read_table(next(shop.store.glob("private/runs/*/set_aside.parquet"))).to_pylist()
    assert [(row["row"] - good, row["reason"].split()[0]) for row in aside] == [
        (5, "restaurant_id"),
        (6, "ordered_at"),
        (7, "status"),
    ]
    assert any(shop.store.glob(f"private/lake/orders/{DAY}-*.parquet"))


def test_which_copy_of_an_order_wins(shop):
    at = f"{DAY} 12:00"
    copies = {
        "later update": [("cancelled", f"{DAY} 12:05"), ("delivered", f"{DAY} 12:30")],
        "no update": [("delivered", None), ("cancelled", None)],
        "update after the day": [("delivered", at), ("cancelled", f"{DAY + timedelta(1)} 09:00")],
        "only an update after the day": [("cancelled", f"{DAY + timedelta(1)} 09:00")],
    }
    for name, versions in copies.items():
        for status, updated in versions:
            shop.order("Puri-0", at, "u", order_id=name, status=status, updated_at=updated)
    shop.publish()
    cancelled = [row["order_id"] for row in shop.stored("orders") if row["status"] == "cancelled"]
    assert cancelled == ["no update"]
    assert copies.keys() <= {row["order_id"] for row in shop.stored("orders")}


def test_views_get_their_outcomes(shop):
    eve = DAY - timedelta(1)
    shop.view("Puri-0", f"{eve} 23:55", "a", request="across midnight")
    shop.order("Puri-0", f"{DAY} 00:10", "a")
    shop.view("Puri-0", f"{DAY} 12:00", "b", request="earlier view")
    shop.view("Puri-0", f"{DAY} 12:10", "b", request="latest view")
    shop.order("Puri-0", f"{DAY} 12:20", "b")
    shop.view("Puri-0", f"{DAY} 12:00", None, request="guest")
    shop.order("Puri-0", f"{DAY} 12:20", None, request_id="guest")
    shop.view("Puri-0", f"{DAY} 12:00", None, request="other guest")
    shop.view("Puri-0", f"{DAY} 10:00", "c", request="too long before")
    shop.order("Puri-0", f"{DAY} 11:01", "c")
    shop.view("Puri-0", f"{DAY} 23:30", "d", request="window still open")
    shop.publish()
    assert {row["request_id"]: row["outcome"] for row in shop.stored("impressions")} == {
        "across midnight": "ordered",
        "earlier view": "missed",
        "latest view": "ordered",
        "guest": "ordered",
        "other guest": "missed",
        "too long before": "missed",
        "window still open": "pending",
    }


def test_a_late_order_gives_the_tables_of_a_clean_rebuild(live, tmp_path):
    untouched = next(live.store.glob(f"private/lake/orders/{DAY - timedelta(9)}-*"))
    written = untouched.stat().st_mtime_ns
    clean = Shop(tmp_path / "clean")
    for shop in (live, clean):
        shop.order("Puri-4", f"{DAY - timedelta(5)} 12:00", "late")
        shop.publish()
    assert live.stored("orders") == clean.stored("orders")
    assert live.status()["release_id"] == clean.status()["release_id"]
    assert untouched.stat().st_mtime_ns == written


def test_unmarked_utc_times_are_refused_until_declared(shop):
    for row in shop["orders"]:
        row["ordered_at"] = datetime.fromisoformat(row["ordered_at"]) - timedelta(hours=5.5)
    result = shop.run()
    assert result.code == 3
    assert 'timezone = "UTC"' in result.err
    shop.settings += '[input]\ntimezone = "UTC"'
    shop.publish()
    assert min(row["local_at"].hour for row in shop.stored("orders")) == 8


def test_nothing_personal_or_unknown_leaks(shop):
    shop["users"] = [{"user_id": "secret-user", "city": "Puri", "diet": "veg", "phone": "secret-phone"}]
    shop.order("Puri-0", f"{DAY} 12:00", "secret-user", "secret-lane", phone="secret-phone").update(
        lat=20.123, lon=85.456
    )
    shop.order("nowhere", f"{DAY} 12:00", "secret-user", phone="secret-phone")
    shop.publish()
    for path in (path for path in shop.store.rglob("*") if path.is_file()):
        content = str(pq.ParquetFile(path).read().to_pylist()) if path.suffix == ".parquet" else str(path.read_bytes())
        assert "secret-phone" not in content, path
        if "public" in path.parts or "runs" in path.parts:
            assert not any(secret in content for secret in ("secret-", "Puri-u", "85.45")), path


def test_check_lists_every_problem_at_once(shop):
    shop.restaurant("Puri-3")["opening_hours"] = "when we feel like it"
    shop.order("nowhere", f"{DAY} 12:00", "u")
    result = cli("check", "--input", shop.write().input)
    assert result.code == 3
    assert "restaurants.csv, row 5: opening_hours" in result.out
    assert f"orders.csv, row {len(shop['orders']) + 1}: restaurant_id is not in the restaurants table" in result.out


def test_init_writes_templates_and_spares_what_is_there(shop):
    before = (shop.write().input / "orders.csv").read_bytes()
    (shop.input / "firstbite.toml").unlink()
    assert cli("init", shop.input).code == 0
    assert (shop.input / "orders.csv").read_bytes() == before
    assert (shop.input / "users.csv").read_text().startswith("user_id,city,")
    assert cli("check", "--input", shop.input).code == 0
