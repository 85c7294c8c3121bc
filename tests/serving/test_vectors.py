"""The Node.js reader agrees with the published vectors, and with vectors that today's pipeline and client make."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import old_store
from firstbite.client.city import Serving
from firstbite.client.release import ReleaseLoader
from firstbite.store.city_log import CityLog
from firstbite.store.folder import Folder
from firstbite.store.formats import ReadyLists
from firstbite.store.releases import read_document
from servers import require
from shop import ids, request

VECTORS = Path(__file__).parents[2] / "vectors"
DRAWN = ("explore", "random")
UNO, UNREADABLE = {"r18", "r19", "r20", "r21", "r22"}, {"r23", "r24"}


@pytest.fixture(autouse=True, scope="module")
def _node():
    require("node")


def check(folder):
    return subprocess.run(["node", VECTORS / "check.mjs", folder], capture_output=True, text=True)


def feeds(folder):
    return [json.loads(line) for line in (folder / "feeds.jsonl").read_text(encoding="utf-8").splitlines()]


def expected(about):
    return [one["expected"] for one in feeds(VECTORS) if one["about"] == about]


def slots(feed):
    return {at: item["restaurant_id"] for at, item in enumerate(feed["items"], 1) if item["source"] in DRAWN}


def test_the_reader_passes_the_published_vectors():
    result = check(VECTORS)
    assert result.stdout == "6 hashes and 118 feeds match.\n", result.stderr


def test_the_vectors_show_what_they_claim():
    shown = {
        one["request"]["at"][8:16]: {item["restaurant_id"] for item in one["expected"]["items"]}
        for one in feeds(VECTORS)
        if one["about"] == "blocks and closures"
    }
    assert not any("r07" in own for own in shown.values())
    assert shown["12T12:00"] - shown["12T11:59"] == {"r04"}
    assert shown["12T12:00"] - shown["12T14:00"] == {"r05"}
    assert shown["13T11:59"] - shown["13T12:00"] == {"r08"}
    assert ["r10" in ids(feed) for feed in expected("a temporary closure")] == [True, False, False, True]
    assert {one["expected"].get("arm") for one in feeds(VECTORS)} == {None, "control", "early", "bold", "off"}
    sources = {item["source"] for one in feeds(VECTORS) for item in one["expected"]["items"]}
    assert sources == {"popular", "starter", "explore", "random"}


def test_the_vectors_show_where_slots_start():
    assert min(at for feed in expected("the draw") for at in slots(feed)) == 5
    assert min(at for feed in expected("an arm's own first_slot") for at in slots(feed)) in (2, 3, 4)
    assert min(at for feed in expected("arms") if feed.get("arm") == "bold" for at in slots(feed)) < 5  # To fit.
    assert any(at < 5 for feed in expected("slots in a short feed") for at in slots(feed))


def test_the_vectors_show_the_chain_rule():
    full = expected("the draw") + expected("arms")
    hut = {"r09", "r15", "r25"}
    for chain in UNO, hut:
        assert max(len(chain.intersection(ids(feed))) for feed in full) == 2
    assert any(hut.intersection(slots(feed).values()) for feed in full)
    alone, with_others = map(ids, expected("a chain, and little else"))
    assert len(alone) == 4
    assert [one in UNO for one in with_others[4:]] == [True, True, False]


def test_the_vectors_show_unreadable_hours_last_and_unexplored():
    anyone, vegetarian = map(ids, expected("unreadable hours"))
    assert set(anyone[-2:]) == UNREADABLE
    assert (set(vegetarian[-3:-1]), vegetarian[-1]) == (UNREADABLE, "r09")
    for item in (item for one in feeds(VECTORS) for item in one["expected"]["items"] if item["source"] in DRAWN):
        assert UNREADABLE.isdisjoint([item["restaurant_id"], *item.get("candidates", [])])


def test_the_reader_agrees_with_the_client_on_a_release_of_0_1(tmp_path):
    make, files = runpy.run_path(VECTORS / "make.py"), Folder(old_store.unpack(tmp_path).store)
    entry = CityLog.find(files, "Puri").read().entry
    assert b"first_slot" not in entry.live.manifest.read(files)
    serving = Serving.of(ReleaseLoader(files, personal=False).load(entry.live), entry)
    lists = read_document(files, serving.release.manifest, "lists.json", ReadyLists)
    rows = [
        {"request": asked, "top": 10, "expected": make["expected_feed"](serving, lists, asked, 10)}
        for asked in (request(request_id=f"q{n}", diet=["veg", "non_veg"][n % 2]) for n in range(40))
    ]
    assert any(slots(row["expected"]) for row in rows)
    make["write_lines"](tmp_path / "feeds.jsonl", rows)
    shutil.copy(VECTORS / "hashes.jsonl", tmp_path)
    result = check(tmp_path)
    assert result.stdout == "6 hashes and 40 feeds match.\n", result.stderr


def test_the_reader_agrees_with_todays_pipeline_and_client(tmp_path):
    runpy.run_path(VECTORS / "make.py")["main"](tmp_path, draws=400)
    result = check(tmp_path)
    assert result.stdout == "6 hashes and 568 feeds match.\n", result.stderr


def test_a_wrong_feed_or_a_damaged_file_fails_the_check(tmp_path):
    copy = shutil.copytree(VECTORS, tmp_path / "vectors")
    newest = max((copy / "store/public/log").glob("*/*.json"))
    newest.write_text(json.dumps(json.loads(newest.read_text()) | {"blocked": []}))
    assert "r07" in check(copy).stderr
    next(copy.rglob("lists.json")).write_text("{}")
    assert "does not match its checksum" in check(copy).stderr
