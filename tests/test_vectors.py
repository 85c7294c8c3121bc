"""The Node.js reader agrees with the published vectors, and with vectors that today's pipeline and client make."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from servers import require

VECTORS = Path(__file__).parents[1] / "vectors"


@pytest.fixture(autouse=True, scope="module")
def _node():
    require("node")


def check(folder):
    return subprocess.run(["node", VECTORS / "check.mjs", folder], capture_output=True, text=True)


def feeds(folder):
    return [json.loads(line) for line in (folder / "feeds.jsonl").read_text(encoding="utf-8").splitlines()]


def test_the_reader_passes_the_published_vectors():
    result = check(VECTORS)
    assert result.stdout == "6 hashes and 93 feeds match.\n", result.stderr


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
    assert {one["expected"].get("arm") for one in feeds(VECTORS)} == {None, "control", "bold", "off"}
    sources = {item["source"] for one in feeds(VECTORS) for item in one["expected"]["items"]}
    assert sources == {"popular", "starter", "explore", "random"}


def test_the_reader_agrees_with_todays_pipeline_and_client(tmp_path):
    runpy.run_path(VECTORS / "make.py")["main"](tmp_path, draws=400)
    result = check(tmp_path)
    assert result.stdout == "6 hashes and 543 feeds match.\n", result.stderr


def test_a_wrong_feed_or_a_damaged_file_fails_the_check(tmp_path):
    copy = shutil.copytree(VECTORS, tmp_path / "vectors")
    newest = max((copy / "store/public/log").glob("*/*.json"))
    newest.write_text(json.dumps(json.loads(newest.read_text()) | {"blocked": []}))
    assert "r07" in check(copy).stderr
    next(copy.rglob("lists.json")).write_text("{}")
    assert "does not match its checksum" in check(copy).stderr
