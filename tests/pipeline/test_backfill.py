import json
from datetime import timedelta

import pytest

from seed import seed
from shop import DAY, Shop

pytestmark = pytest.mark.slow


def snapshot(shop):
    return {path: path.read_bytes() for path in shop.store.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_backfilling_1_to_10_march_leaves_20_march_live(live, place, request):
    before = live.status()["release_id"]
    if place == "s3":
        seed((bucket := request.getfixturevalue("bucket")).removeprefix("s3://"), live.input.parent)
        live.input, live.store = f"{bucket}/input", f"{bucket}/store"
    result = live.backfill(19, 10)
    assert result.code == 0, result.err
    assert "10 of 10 day(s) from 2027-03-01 to 2027-03-10 were rebuilt" in result.out
    assert f"The live release did not change: it is {before}" in result.out
    status = live.status()
    assert (status["date"], status["release_id"], len(status["releases"])) == ("2027-03-20", before, 12)
    assert live.client(date=DAY - timedelta(15)).release("Puri").manifest.date == DAY - timedelta(15)


def test_a_correction_reaches_the_live_release_and_equals_a_clean_rebuild(live, tmp_path):
    for n in range(12):
        live.order("Puri-10", f"{DAY - timedelta(5)} 13:00", f"late-{n}")
    untouched = snapshot(live.write())
    dry = live.backfill(5, 5, "--dry-run", "--json").json()
    assert "The live release would change" in dry["summary"]
    assert snapshot(live) == untouched

    done = live.backfill(5, 5, "--reason", "late orders", "--json").json()
    assert (done["live_changed"], done["live_after"]) == (True, dry["live_after"])
    assert "Backfill: late orders" in live.last_run()["notes"]
    clean = Shop(tmp_path / "clean")
    clean.tables = live.tables
    clean.publish()
    assert (live.status()["release_id"], live.stored("orders")) == (
        clean.status()["release_id"],
        clean.stored("orders"),
    )


def test_days_that_share_an_engine_give_the_releases_of_separate_runs(shop, tmp_path):
    for order in shop["orders"][::3]:
        shop.view(order["restaurant_id"], order["ordered_at"].replace(":15:", ":05:"), order["user_id"])
    apart = Shop(tmp_path / "apart")
    apart.tables = shop.tables
    wanted = []
    for back in (2, 1, 0):
        apart.publish(day=DAY - timedelta(back))
        wanted.append(apart.status()["release_id"])
    result = shop.write().backfill(2, 0, "--json")
    assert [day["release_id"] for day in result.json()["days"]] == wanted
    # Later days are read ahead, and still say their lines under their own heading.
    assert [said.count("Read the input") for said in result.err.split("\nPuri, 2027")[1:]] == [1, 1, 1]


def test_it_goes_on_where_it_stopped_and_a_repeat_changes_nothing(live):
    live.backfill(5, 5)
    again = live.backfill(5, 4, "--json").json()
    assert [day["was_done"] for day in (*again["days"], again["live_day"])] == [True, False, True]
    finished = snapshot(live)
    assert "2 of them had been built" in live.backfill(5, 4).out
    assert snapshot(live) == finished


def test_a_blocked_day_is_named_and_an_old_export_closes_no_restaurant(live):
    before = live.status()["release_id"]
    live["orders"] = [row for row in live["orders"] if row["ordered_at"] < str(DAY - timedelta(5))]
    live["restaurants"].pop()
    result = live.write().backfill(6, 5)
    assert result.code == 4
    assert "1 of 2 day(s)" in result.out
    assert f"{DAY - timedelta(5)} could not be rebuilt: There are no orders" in result.out
    assert (live.status()["release_id"], live.status()["problems"], len(live.feed())) == (before, [], 12)


def test_a_hold_survives_it(live):
    live.command("rollback")
    held = live.status()["release_id"]
    live.order("Puri-10", f"{DAY - timedelta(1)} 13:00", "late")
    result = json.loads(live.write().backfill(1, 0, "--json").out)
    assert (result["live_changed"], result["live_after"], live.status()["held"]) == (False, held, True)
    assert "firstbite resume" in result["summary"]


@pytest.mark.parametrize(
    ("days", "city", "message"),
    [((1, 2), "Puri", "Swap them"), ((900, 0), "Puri", "at most 400"), ((2, 1), "Pury", "Puri?")],
)
def test_a_wrong_request_is_refused(live, days, city, message):
    result = live.backfill(*days, city=city)
    assert (result.code, message in result.err) == (2, True), result.err
