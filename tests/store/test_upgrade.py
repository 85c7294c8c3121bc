"""A store that firstbite 0.1 wrote opens whole. old_store/make.py says how the archive was made."""

import json
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

import old_store
from shop import DAY, cli, ids, request

EVE, NEXT = DAY - timedelta(1), DAY + timedelta(1)
BLOCKED, FORGOTTEN, USUAL = "Puri-4", "forgotten-one", "Puri-10"
NON_VEG = {"Puri-2", "Puri-5", "Puri-8", "Puri-11", "Puri-14"}


@pytest.fixture
def old(tmp_path):
    return old_store.unpack(tmp_path)


def holds(shop, user):
    """Whether any table of the store names them."""
    tables = (pq.read_table(path) for path in shop.store.rglob("*.parquet"))
    return any(user in table["user_id"].to_pylist() for table in tables if "user_id" in table.column_names)


def assert_it_serves(shop):
    client = shop.client()
    everyone = {f"Puri-{n}" for n in range(16)} - {BLOCKED}
    for n in range(20):
        assert set(ids(client.feed(request(request_id=f"q{n}"), 16))) == everyone
        assert set(ids(client.feed(request(request_id=f"q{n}", user_id="vegetarian"), 16))) == everyone - NON_VEG
    guest = shop.feed(16, client)
    assert shop.feed(16, client, user_id="regular").index(USUAL) < guest.index(USUAL)
    assert shop.feed(16, client, user_id=FORGOTTEN) == guest


def test_its_block_diets_and_histories_hold(old):
    assert_it_serves(old)
    assert old.client().release("Puri").model.model.ranker.file.trees


def test_its_feeds_are_close_to_those_that_0_1_gave(old):
    client, shared = old.client(), []
    for case in json.loads((old.store.parent / "feeds.json").read_text()):
        then, now = case["feed"], client.feed(case["request"], 16, explore=False)
        assert (now["release_id"], set(ids(now))) == (then["release_id"], set(ids(then)))
        # 0.1 pinned a starter row on top for weeks, and today it has faded by then.
        best = next(item["restaurant_id"] for item in then["items"] if item["source"] != "starter")
        assert best in ids(now)[:3], case["request"]
        assert all(0 < item["score"] < 1 for item in now["items"])
        shared.append(len(set(ids(then)[:5]) & set(ids(now)[:5])))
    assert min(shared) >= 3
    assert sum(shared) / len(shared) >= 4


def test_it_explores_searches_and_follows_its_starter_lists(old):
    client = old.client()
    items = [item for n in range(20) for item in client.feed(request(request_id=f"q{n}"))["items"]]
    assert any(item["source"] == "explore" and 0 < item["propensity"] <= 1 for item in items)
    assert set(old.feed(4, client, recent_searches=["pizza"])) == {"Puri-1", "Puri-5", "Puri-9", "Puri-13"}
    snacks = client.feed(request(area="South", at=f"{NEXT}T17:00:00"), 16, explore=False)["items"]
    assert [item["restaurant_id"] for item in snacks if item["source"] == "starter"] == ["Puri-13"]


def test_status_diff_and_rollback_work_on_it(old):
    before = old.status()
    assert (before["date"], before["blocked_restaurants"], len(before["releases"])) == (str(DAY), [BLOCKED], 2)
    found = old.command("diff", EVE, "--json").json()
    assert {found["from"], found["to"]} == set(before["releases"])
    assert "model" in found["changes"]
    assert found["lists_changed"]
    assert old.command("rollback").code == 0
    assert (old.status()["date"], old.status()["held"]) == (str(EVE), True)
    assert_it_serves(old)


def test_forget_works_on_it(old):
    before = old.feed(user_id="vegetarian")
    assert holds(old, "regular")
    result = cli("forget", "--store", old.store, "--user", "regular")
    assert "2 releases were replaced" in result.out, result.err
    assert not holds(old, "regular")
    assert (old.feed(user_id="regular"), old.feed(user_id="vegetarian")) == (old.feed(), before)


@pytest.mark.parametrize("trains", [False, True])
def test_a_next_night_publishes_on_top_and_brings_nobody_back(old, trains):
    (old.input / "firstbite.toml").write_text(f"[training]\nevery_days = {1 if trains else 7}\n")
    client, orders = old.client(), old.input / "orders.csv"
    before = client.feed(request())["release_id"]
    rows = orders.read_text().splitlines()
    assert any(FORGOTTEN in row for row in rows)
    rows += [f"next-{row.replace(str(DAY), str(NEXT))}" for row in rows if str(DAY) in row]
    orders.write_text("\n".join(rows))
    result = old.run(day=NEXT, write=False)
    assert result.code == 0, result.err
    assert client.feed(request())["release_id"] == old.status()["release_id"] != before
    assert not holds(old, FORGOTTEN)
    assert_it_serves(old)
    assert old.command("diff", DAY, "--json").json()["restaurants_added"] == []
    assert old.command("rollback").code == 0
    assert client.feed(request())["release_id"] == before


def test_its_tables_move_into_the_lake_whole_though_the_export_has_only_the_last_days(old):
    before = {table.name: pq.read_table(table).to_pylist() for table in (old.store / "private/tables").iterdir()}
    header, *rows = (orders := old.input / "orders.csv").read_text().splitlines()
    orders.write_text("\n".join([header, *(row for row in rows if str(EVE) in row or str(DAY) in row)]))
    assert "would" in old.backfill(0, 0, "--dry-run").out
    assert not (old.store / "private/lake").exists()
    assert old.run(write=False).code == 0
    assert not (old.store / "private/tables").exists()
    for name, rows in before.items():
        columns = [column for column in rows[0] if column not in ("day", "outcome", "weight")]
        then, now = (sorted(str([row[key] for key in columns]) for row in some) for some in (rows, old.stored(name)))
        assert now == then, name
