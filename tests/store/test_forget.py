import hashlib
import io
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

from faulty_s3 import faulty_network
from firstbite.cli.inputs import open_input
from firstbite.errors import NotReadyError
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.graph import JOBS
from firstbite.pipeline.outputs import Reports, Verdicts
from firstbite.pipeline.read_ahead import ReadAhead
from firstbite.pipeline.run import Run, recorded
from firstbite.store.folder import Folder
from firstbite.store.forgotten import add_forgotten
from firstbite.store.locations import open_files
from firstbite.store.user_buckets import PERSONAL_TABLES
from personal_tables import bucket_paths
from seed import seed
from servers import wait_until
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

GONE, STAYS = "leaving-person", "staying-person"


def traces(shop, text):
    """Every file of the store that holds the text, with Parquet decoded."""
    files = open_files(shop.store)

    def readable(data):
        return str(pq.read_table(io.BytesIO(data)).to_pydict()).encode() if data.startswith(b"PAR1") else data

    return [path for path in files.walk("") if text.encode() in readable(files.read(path))]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, days=6)
    for user in (GONE, STAYS):
        shop["users"].append({"user_id": user, "city": "Puri", "diet": "veg"})
        shop["actions"].append(
            {"user_id": user, "acted_at": f"{DAY - timedelta(2)} 12:00", "kind": "search", "text": "x"}
        )
        shop.order("Puri-9", f"{DAY - timedelta(2)} 12:10", user)
        shop.view("Puri-9", f"{DAY - timedelta(2)} 12:00", user)
    return shop


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_a_person_leaves_every_file_and_nothing_brings_them_back(shop, place, request):
    for back in (2, 1, 0):
        shop.publish(day=DAY - timedelta(back))
    cli("step", "ingest", "--run", "r", "--input", shop.input, "--store", shop.store, "--date", DAY)
    if place == "s3":
        seed((bucket := request.getfixturevalue("bucket")).removeprefix("s3://"), shop.input.parent)
        shop.store = f"{bucket}/store"
    shop.command("rollback")
    shop.command("block", "--restaurant", "Puri-3")
    assert {path.split("/")[1] for path in traces(shop, GONE)} == {*PERSONAL_TABLES, "lake", "work"}
    before, others_feed = shop.status(), shop.feed(user_id=STAYS)

    result = cli("forget", "--store", shop.store, "--user", GONE)
    assert "4 rows left the tables, and 3 releases were replaced" in result.out, result.err
    after = shop.status()
    assert traces(shop, GONE) == []
    assert not set(before["releases"]) & {*after["releases"], *open_files(shop.store).names("public/releases/Puri")}
    assert [after[key] for key in ("date", "held", "blocked_restaurants")] == [before["date"], True, ["Puri-3"]]
    assert (shop.feed(user_id=STAYS), shop.feed(user_id=GONE)) == (others_feed, shop.feed())

    assert shop.command("rollback").code == shop.command("resume").code == shop.backfill(2, 2).code == 0
    assert shop.status()["date"] == str(DAY - timedelta(2))  # The marks of both rollbacks went to the successors.
    shop.publish()
    assert (traces(shop, GONE), len(traces(shop, STAYS)) > 5) == ([], True)


@pytest.mark.parametrize("last_job", ["ingest", "gate", "publish"])
def test_a_run_that_read_its_input_before_leaves_no_trace_either(shop, last_job):
    source, settings = open_input(shop.write().input, None)
    outcome = "published"
    try:
        with open_context(source, open_files(shop.store), DAY, settings, RunOptions()) as context, recorded(context):
            (run := Run(context)).get(JOBS[last_job].writes)
            assert cli("forget", "--store", shop.store, "--user", GONE).code == 0
            run.get(Reports)
    except NotReadyError:
        outcome = "stopped"
    assert (outcome, traces(shop, GONE)) == ("published" if last_job == "publish" else "stopped", [])


def test_a_day_that_was_read_ahead_and_abandoned_leaves_no_trace(shop):
    shop.publish(day=DAY - timedelta(3))
    source, settings = open_input(shop.input, None)
    with open_context(source, open_files(shop.store), DAY, settings, RunOptions()) as context, ReadAhead() as reader:
        assert cli("forget", "--store", shop.store, "--user", GONE).code == 0
        reader.start(run := Run(context))
        wait_until(lambda: Verdicts in run.outputs)
        assert traces(shop, GONE)
    assert traces(shop, GONE) == []


def test_a_mistyped_id_or_store_is_noticed(live, tmp_path):
    before = live.status()["release_id"]
    assert "held nothing about them" in cli("forget", "--store", live.store, "--user", "nobody").err
    assert live.status()["release_id"] == before
    assert cli("forget", "--store", tmp_path / "typo", "--user", GONE).code == 4


def test_a_damaged_release_spares_no_other_original(shop):
    shop.publish(day=DAY - timedelta(1))
    damaged = shop.release_folder()
    shop.publish()
    original = shop.release_folder()
    (damaged / "manifest.json").write_text("{}")

    result = cli("forget", "--store", shop.store, "--user", GONE)
    assert "1 releases were replaced" in result.out
    assert f"have no successor: {damaged.name}." in result.err
    assert (traces(shop, GONE), original.exists(), len(shop.feed(user_id=STAYS)) > 5) == ([], False, True)


@pytest.mark.parametrize("folder", ["private/lake/orders", "private/work/run"])
def test_a_write_that_is_under_way_gets_through_and_a_killed_ones_draft_goes(tmp_path, monkeypatch, folder):
    files, fsync = Folder(tmp_path), os.fsync
    files.write(f"{folder}/.draft", GONE.encode())

    def forget_meanwhile(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        assert cli("forget", "--store", tmp_path, "--user", GONE).code == 0

    monkeypatch.setattr(os, "fsync", forget_meanwhile)
    files.write(f"{folder}/part.json", b"{}")
    assert list(files.walk(folder)) == [f"{folder}/part.json"]


def test_whatever_s3_refuses_no_release_is_lost(live, bucket, s3_endpoint, monkeypatch):
    seed(bucket.removeprefix("s3://"), live.input.parent)
    live.store, user = f"{bucket}/store", live["orders"][0]["user_id"]
    before = live.status()["releases"], set(open_files(live.store).walk("personal"))
    for requests, fault in [
        ("PUT .*/(public|personal)/", (403, "AccessDenied")),
        ("PUT .*/public/releases/", (400, "InvalidRequest")),
        ("PUT .*/personal/histories/", b""),
        ("PUT .*/personal/releases/", b""),  # It says yes, and stores nothing.
        ("PUT .*/public/log/", (403, "AccessDenied")),
        ("GET .*/personal/", (403, "AccessDenied")),
        ("GET .*/manifest", (404, "NoSuchKey")),
    ]:
        with monkeypatch.context() as patch, faulty_network(s3_endpoint, patch, [fault] * 999, requests):
            result = cli("forget", "--store", live.store, "--user", user)
        assert (result.code, "not forgotten yet" in result.err) == (3, True), requests
        assert (live.status()["releases"], live.status()["problems"]) == (before[0], [])
        assert before[1] <= set(open_files(live.store).walk("personal"))
    assert "2 releases were replaced" in cli("forget", "--store", live.store, "--user", user).out


def test_a_damaged_file_is_named_and_not_deleted(live):
    part = next(live.store.glob("private/lake/orders/*.parquet"))
    part.write_bytes(part.read_bytes()[:-9])
    (histories,) = bucket_paths(live, "histories")
    (live.release_folder() / "lists.json").unlink()
    user = live["orders"][0]["user_id"]
    result = cli("forget", "--store", live.store, "--user", user)
    assert (result.code, str(part) in result.err, part.exists()) == (3, True, True)
    users = set(pq.read_table(histories)["user_id"].to_pylist())
    assert (user in users, len(users) > 100) == (False, True)


def test_an_id_cannot_be_guessed_from_its_mark_and_a_bare_digest_still_holds(shop, tmp_path):
    shop.publish()
    old, new = GONE, STAYS
    other = shutil.copytree(shop.store, tmp_path / "other")
    for store in (shop.store, other):
        assert cli("forget", "--store", store, "--user", new).code == 0
    marks = shop.store / "private/forgotten"
    assert not {path.name[-64:] for path in marks.iterdir()} & {path.name[-64:] for path in other.rglob("*")}

    (marks / (bare := hashlib.sha256(old.encode()).hexdigest())).touch()
    shop.publish()
    assert (len(list(marks.iterdir())), list(marks.glob(f"*{bare}*")), traces(shop, bare)) == (2, [], [])
    histories = pq.read_table(bucket_paths(shop, "histories")[0])
    assert not {old, new} & set(histories["user_id"].to_pylist())

    (shop.store / "private/keys/forgotten").unlink()
    for result in (shop.run(), cli("forget", "--store", shop.store, "--user", "another")):
        assert (result.code, "Restore it from a backup" in result.err) == (3, True)


def test_a_run_that_was_just_killed_loses_its_scratch_files_whatever_its_tmpdir(live, tmp_path):
    killed = """
import os, sys
sys.addaudithook(lambda event, values: event == "os.rename" and "set_aside" in str(values) and os._exit(9))
import firstbite.__main__
"""
    (temporary := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-c", killed, "run", "--input", live.input, "--store", live.store, "--date", str(DAY)]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(temporary)}).returncode == 9
    assert list(temporary.rglob("*.parquet"))
    assert cli("forget", "--store", live.store, "--user", live["orders"][0]["user_id"]).code == 0
    assert list(temporary.iterdir()) == []


def test_a_night_finishes_what_a_killed_forget_left_in_the_tables(shop):
    shop.publish()
    add_forgotten(Folder(shop.store), GONE)
    shop.publish()
    assert [path for path in traces(shop, GONE) if path.startswith("private/")] == []
    assert shop.feed(user_id=GONE) == shop.feed()


def test_a_uuid_is_forgotten_in_either_letter_case(shop):
    shop["users"].append({"user_id": "ab" * 16, "diet": "veg"})
    shop.order("Puri-9", f"{DAY} 12:10", "AB" * 16)
    shop.publish()
    assert cli("forget", "--store", shop.store, "--user", "ab" * 16).code == 0
    assert traces(shop, "ab" * 16) == traces(shop, "AB" * 16) == []
