"""Nights that are killed, run out of disk, or race."""

import os
import random
import signal
import subprocess
import sys
import tempfile
from datetime import timedelta

import pytest

from failing_runs import finish, reader, start
from firstbite.scratch import scratch_folder
from servers import require
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

NEXT = DAY + timedelta(1)
STAGES = {
    "ingest": "private/lake/orders",
    "stage": "personal/releases",
    "manifest": "manifest.json",
    "commit": "public/log",
    "archive": "private/lake/restaurants",
    "report": "private/reports",
    "record": "run.json",
}


def run(shop, day, **how):
    return start("run", "--input", shop.input, "--store", shop.store, "--date", day, **how)


@pytest.fixture
def tonight(live):
    live.add_day("Puri", NEXT, 60)
    live.restaurant("Puri-0")["price"] += 1
    return live.write()


def test_a_kill_at_each_stage_tears_nothing_and_a_retry_needs_no_clean_up(tonight, tmp_path):
    with reader(tonight):
        for stage, path in STAGES.items():
            assert finish(run(tonight, NEXT, kill_at=(path, 1))) == -signal.SIGKILL
            is_committed = stage in ("archive", "report", "record")
            assert tonight.status()["date"] == str(NEXT if is_committed else DAY), stage
        assert finish(run(tonight, NEXT)) == 0
    clean = Shop(tmp_path / "clean")
    clean.tables = tonight.tables
    clean.publish(day=NEXT)
    assert (tonight.status()["release_id"], tonight.stored("orders")) == (
        clean.status()["release_id"],
        clean.stored("orders"),
    )


def test_a_killed_runs_scratch_folder_goes_and_a_running_ones_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    killed = "import os, firstbite.scratch as s\nwith s.scratch_folder() as f: (f / 'rows').touch(); os._exit(0)"
    with scratch_folder() as running:
        subprocess.run([sys.executable, "-c", killed], check=True)
        (tmp_path / "firstbite-demo").mkdir()
        assert len(list(tmp_path.rglob("rows"))) == 1
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, 0))
        with scratch_folder():
            pass
        assert set(tmp_path.iterdir()) == {running.parent, tmp_path / "firstbite-demo"}


def test_the_newest_date_wins_a_race_and_a_rollback_and_a_block_survive_it(tonight):
    with reader(tonight):
        assert [finish(one) for one in [run(tonight, NEXT), run(tonight, DAY)]] == [0, 0]
    assert tonight.status()["date"] == str(NEXT)
    tonight.command("rollback")
    racers = [run(tonight, NEXT), start("block", "--store", tonight.store, "--city", "Puri", "--restaurant", "Puri-0")]
    assert [finish(one) for one in racers] == [0, 0]
    assert cli("prune", "--store", tonight.store, "--grace-hours", 0).code == 0
    assert (tonight.status()["date"], tonight.status()["held"], "Puri-0" in tonight.feed()) == (str(DAY), True, False)


def test_a_write_that_the_disk_refuses_is_explained_and_loses_nothing(tonight):
    with reader(tonight):
        assert finish(run(tonight, NEXT, largest_file=3_000)) == 3
    assert tonight.status()["date"] == str(DAY)
    tonight.publish(day=NEXT)


def test_a_gate_that_crashes_stops_the_publish(tonight, monkeypatch):
    assert tonight.check().code == 0  # This imports it, in the way that leaves out its Spark backend.
    gx = sys.modules["great_expectations"]
    batch = gx.datasource.fluent.interfaces.Batch
    validate = batch.validate

    def crash_on_the_release(self, suite, **options):
        return 1 / 0 if getattr(suite, "name", None) == "release" else validate(self, suite, **options)

    monkeypatch.setattr(batch, "validate", crash_on_the_release)
    with pytest.raises(ZeroDivisionError):
        tonight.run(day=NEXT)
    assert (tonight.status()["date"], "division by zero" in tonight.status()["problems"][-1]) == (str(DAY), True)


def test_a_killed_forget_is_finished_by_the_next(live):
    user = live["orders"][0]["user_id"]
    with reader(live):
        for path in ("personal/releases", "public/log", "private/lake"):
            assert finish(start("forget", "--store", live.store, "--user", user, kill_at=(path, 1))) == -signal.SIGKILL
    assert cli("forget", "--store", live.store, "--user", user).code == 0
    assert user not in {row["user_id"] for row in live.stored("orders")}
    assert len(list(live.store.glob("personal/histories/*.parquet"))) == 2


@pytest.mark.system
@pytest.mark.parametrize("free_kb", [0, 24, 72, 140])
def test_a_disk_that_really_fills(tonight, tmp_path, free_kb):
    script = """
        set -e; mount -t tmpfs -o size=40m none "$1"; cp -r "$2" "$1/store"; disk=$1; free=$3; shift 3
        cat /dev/zero > "$disk/filler" || truncate -s "-${free}K" "$disk/filler"
        "$@" --store "$disk/store" || echo "exit $?"
        "$1" -m firstbite status --store "$disk/store" --max-release-hours 1e9
        rm "$disk/filler"; "$@" --store "$disk/store"
    """
    (disk := tmp_path / "disk").mkdir()
    command = [sys.executable, "-m", "firstbite", "run", "--input", tonight.input, "--date", NEXT]
    shell = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh", disk, tonight.store, free_kb]
    result = subprocess.run(list(map(str, shell + command)), capture_output=True, text=True)
    assert (result.returncode, "exit 3" in result.stdout) == (0, True), result.stdout + result.stderr
    assert "No space left on device" in result.stderr.partition("Error:")[2]
    assert f"published {NEXT}" in result.stdout.splitlines()[-1]


@pytest.mark.system
def test_500_rounds_of_kills_and_races(tmp_path):
    dice, shop, day = random.Random(0), Shop(tmp_path, days=3, daily=12), DAY
    shop.settings += "[popularity]\nhistory_days = 7\n[store]\nkeep_releases = 8"
    shop.publish()
    newest, kills, checks = DAY, 0, [f"--override=orders.{name}" for name in ("drop", "cut_off", "top_restaurant")]
    with reader(shop):
        for number in range(500):
            if number % 10 == 0:
                day += timedelta(1)
                shop.add_day("Puri", day, 12)
            shop.order("Puri-0", f"{day} 13:00", f"late-{number}")  # So that each round has a release to publish.
            where = "run", "--input", shop.write().input, "--store", shop.store, *checks
            dates = [day, day - timedelta(dice.randrange(2))] if number % 4 == 3 else [day]
            aims = [
                (dice.choice(["public/releases", "personal/", "public/log", "private/lake"]), dice.randint(1, 2))
                for _ in dates
            ]
            aims = [(text, n if text == "public/log" else dice.randint(1, 8)) for text, n in aims]
            aims[0] = aims[0] if len(dates) == 1 else dice.choice([None, aims[0]])
            racers = [start(*where, "--date", date, kill_at=aim) for date, aim in zip(dates, aims, strict=True)]
            for date, code in zip(dates, map(finish, racers), strict=True):
                assert code in (0, -signal.SIGKILL), shop.last_run()
                kills, newest = kills + bool(code), newest if code else max(newest, date)
            assert shop.status()["date"] >= str(newest)  # No release that was reported as published is lost.
    assert kills > 400
    shop.publish(*checks, day=day)
    assert len(shop.stored("orders")) == len(shop["orders"])
