"""The run as a whole: what its result depends on, and how it fails."""

import os
import random
import subprocess
import sys
from datetime import timedelta
from unittest.mock import patch

import pytest

from firstbite.assemble import personal, user_lists
from personal_tables import personal_rows
from shop import DAY, Shop, cli


def test_a_release_depends_on_neither_row_order_nor_the_machines_zone_nor_later_events(tmp_path):
    one, other = Shop(tmp_path / "one", daily=80), Shop(tmp_path / "other", daily=80)
    one.settings = other.settings = ""
    assert "NDCG@10" in one.publish().err

    other.add_day("Puri", DAY + timedelta(1), 80)
    other["orders"].append(other["orders"][0] | {"status": "cancelled", "updated_at": f"{DAY + timedelta(1)} 00:01"})
    for rows in other.tables.values():
        random.Random(0).shuffle(rows)
    command = [sys.executable, "-m", "firstbite", "run", "--input", other.write().input, "--store", other.store]
    subprocess.run([*command, "--date", str(DAY)], env=os.environ | {"TZ": "America/Anchorage"}, check=True)
    # The id is a hash of every byte of the release and its model.
    assert other.status()["release_id"] == one.status()["release_id"]


def without_column(shop):
    for row in shop["orders"]:
        del row["ordered_at"]


@pytest.mark.parametrize(
    ("fault", "options", "code", "message"),
    [
        (lambda shop: shop["orders"].clear(), [], 4, "has no orders table"),
        (lambda shop: shop["cities"].clear(), [], 4, "has no cities table"),
        (without_column, [], 3, "orders.csv has no column ordered_at"),
        (None, ["--date", "20/03/2027"], 2, "Write it as YYYY-MM-DD"),
        (None, ["--date", "2027-02-30"], 2, "is not a date"),
        (None, ["--date", "2017-03-20"], 2, "is before every order"),
        (None, ["--date", "2037-03-20"], 4, "Check --date"),
        (None, ["--date", "2027-04-20"], 4, "There are no orders in the 31 day(s) up to 2027-04-20"),
        (None, ["--city", "Pury"], 2, "Did you mean Puri?"),
        (None, ["--input", "nowhere"], 4, "does not exist"),
        (None, ["--config", "nowhere.toml"], 2, "Cannot read the settings"),
        (None, ["--override", "everything"], 2, "cannot be overridden"),
        (
            lambda shop: setattr(shop, "settings", "[popularity]\nhalf_life = 3"),
            [],
            2,
            "half_life: is not a known name",
        ),
        (lambda shop: setattr(shop, "settings", "[popularity"), [], 2, "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_live_release(live, fault, options, code, message):
    before = {path: path.read_bytes() for path in live.store.glob("public/**/*.*")}
    if fault:
        fault(live)
    result = live.run(*options)
    assert (result.code, result.err.count("Error:")) == (code, 1), result.err
    assert message in result.err
    assert {path: path.read_bytes() for path in live.store.glob("public/**/*.*")} == before


def test_a_store_that_cannot_be_written_is_explained(shop):
    shop.store.write_text("a file")
    result = shop.run()
    assert result.code == 3
    assert "Check its path" in result.err


def test_the_demo_spares_a_folder_that_is_not_its_own(shop):
    assert cli("demo", shop.write().input.parent).code == 2
    assert (shop.input / "orders.csv").exists()


def test_help_and_status_load_no_heavy_library(live):
    script = "import atexit, sys; from firstbite.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    for arguments in (["--help"], ["status", "--store", live.store]):
        loaded = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
        assert "firstbite.cli" in loaded
        assert not {"numpy", "pandas", "pyarrow", "duckdb"} & set(loaded)


def test_user_lists_go_to_recent_customers_and_are_the_same_from_other_processes(live):
    def lists():
        return personal_rows(live, "user_lists")

    everyone = lists()
    live.settings += "[popularity]\nuser_list_days = 2"
    with patch.object(personal, "USERS_A_BUCKET", 50), patch.object(user_lists, "_USERS_WORTH_PROCESSES", 0):
        live.publish()
    recent = {row["user_id"] for row in live["orders"] if row["ordered_at"] >= str(DAY - timedelta(1))}
    assert len(recent) > 100
    assert lists() == [row for row in everyone if row["user_id"] in recent]
