"""The personal tables in buckets: what a night writes, what a client loads, and what `forget` and `prune` touch."""

import gc
import hashlib
import json
import shutil
import subprocess
import time
import tracemalloc
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import old_store
from firstbite.assemble import personal
from firstbite.client import users
from firstbite.features.user_store import RowsByUser
from firstbite.store.user_buckets import PERSONAL_TABLES
from personal_tables import bucket_paths, personal_rows
from servers import require
from shop import DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

ODD_IDS = ["007", "ପଖାଳ", "😀", "Zoë", "a b"]
VEGETARIAN, MEAT = "Puri-u0", {"Puri-2", "Puri-5", "Puri-8", "Puri-11"}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """One shop, published with each table whole, and again with forty users to a bucket."""
    shop = Shop(tmp_path_factory.mktemp("buckets"))
    shop["users"] = [{"user_id": f"Puri-u{n}", "diet": "veg" if n % 2 == 0 else "non_veg"} for n in range(900)]
    shop["users"].append({"user_id": "newcomer", "city": "Puri", "area": "South", "favourite_cuisines": "Odia"})
    for user in [*ODD_IDS, VEGETARIAN]:
        shop.order("Puri-9", f"{DAY} 13:00", user)
        shop["actions"].append({"user_id": user, "acted_at": f"{DAY} 12:00", "kind": "open", "restaurant_id": "Puri-3"})
    shop.publish()
    whole = Shop(shop.input.parent, cities=())
    shop.store = shop.store.with_name("in-buckets")
    with patch.object(personal, "USERS_A_BUCKET", 40):
        shop.publish()
    return whole, shop


@pytest.fixture
def cut(published, tmp_path):
    """A copy of the store with forty users to a bucket."""
    shop = Shop(tmp_path, cities=())
    shutil.copytree(published[1].store, shop.store)
    return shop


def bucket_of(user, count):
    return int.from_bytes(hashlib.sha256(user.encode()).digest()[:2]) % count


def path_of(shop, table, user):
    paths = bucket_paths(shop, table)
    return paths[bucket_of(user, len(paths))]


@pytest.mark.parametrize("table", PERSONAL_TABLES)
def test_each_row_is_in_its_users_bucket_and_none_is_lost(published, table):
    whole, cut = published
    paths = bucket_paths(cut, table)
    assert len(bucket_paths(whole, table)) == 1
    assert len(paths) > 20
    assert personal_rows(cut, table) == personal_rows(whole, table) != []
    for bucket, path in enumerate(paths):
        user_ids = pq.read_table(path)["user_id"].to_pylist() if path else []
        assert {bucket_of(user, len(paths)) for user in user_ids} <= {bucket}


def test_the_nodejs_reader_finds_a_users_list_in_new_and_old_releases(published, tmp_path):
    require("node")
    script = f"""
        import {{ load, userBucket }} from "{(Path(__file__).parents[2] / "vectors/reader.mjs").as_uri()}";
        const [, store, ...users] = process.argv, release = load(store, "Puri");
        console.log(JSON.stringify(users.map((user) => userBucket(store, release, "user_lists", user).path)));
    """

    def files(store, users):
        output = subprocess.check_output(["node", "--input-type=module", "-e", script, store, *users])
        return [store / path for path in json.loads(output)]

    for user, path in zip(ODD_IDS, files(published[1].store, ODD_IDS), strict=True):
        assert user in pq.read_table(path)["user_id"].to_pylist()
    assert [path.name for path in files(old_store.unpack(tmp_path).store, ["u"])] == ["user_lists.parquet"]


def test_feeds_are_the_same_from_any_buckets_and_any_cache(published):
    whole, cut = published
    clients = [whole.client(), cut.client(), cut.client(cache_mb=0), cut.client(cache_mb=0.02, preload=True)]
    for user in [*ODD_IDS, "newcomer", "stranger", *(f"Puri-u{n}" for n in range(0, 2000, 37))]:
        first, *others = (client.feed(request(user_id=user, area=None))["items"] for client in clients)
        assert others == [first] * 3
    assert ids(clients[1].feed(request(user_id="😀", shelf="order_again"))) == ["Puri-9"]


@given(st.sets(st.text(st.characters(codec="utf-8"), min_size=1, max_size=3), max_size=12), st.integers(0, 12))
def test_a_table_finds_exactly_its_own_users(user_ids, count):
    stored, others = list(user_ids)[:count], list(user_ids)[count:]
    table = pa.table({"user_id": stored * 2, "name": stored * 2}, pa.schema({"user_id": "string", "name": "string"}))
    rows = RowsByUser(table.sort_by("user_id"))
    assert [rows.rows(user) for user in stored + others] == [[{"name": user}] * 2 for user in stored] + [[]] * len(
        others
    )


def test_a_clients_memory_stays_within_its_cache(published):
    def growth(client):
        client.feed(request())
        gc.collect()
        tracemalloc.start()
        for n in range(150):
            client.release("Puri").users.find(f"Puri-u{n}")
        gc.collect()
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert 2 * growth(published[1].client(cache_mb=0.02)) < 120_000 < growth(published[1].client())


def test_a_diet_that_cannot_be_read_is_not_lost_in_silence(cut, caplog):
    client, path = cut.client(), path_of(cut, "profiles", VEGETARIAN)
    sound = path.read_bytes()
    path.write_bytes(sound[:-1])
    feed = client.feed(request(user_id=VEGETARIAN), 12)
    assert (feed["degraded"], MEAT & set(ids(feed))) == (True, set())
    assert "Puri-9" in ids(client.feed(request(user_id=VEGETARIAN, shelf="order_again")))
    assert (path.name in caplog.text, VEGETARIAN in caplog.text) == (True, False)
    assert client.home(request(user_id=VEGETARIAN))["degraded"]
    assert set(ids(client.feed(request(user_id=VEGETARIAN, diet="non_veg"), 12))) > MEAT
    elsewhere = next(user for user in ODD_IDS if path_of(cut, "profiles", user) != path)
    assert "degraded" not in client.feed(request(user_id=elsewhere))
    assert "does not match its checksum" in " ".join(cut.status()["problems"])

    path.write_bytes(sound)
    with patch.object(users.time, "monotonic", return_value=time.monotonic() + 6):
        assert "degraded" not in client.feed(request(user_id=VEGETARIAN))


def test_without_a_history_the_stored_diet_still_holds(cut):
    path_of(cut, "histories", VEGETARIAN).unlink()
    feed = cut.client().feed(request(user_id=VEGETARIAN), 12)
    assert (feed["degraded"], len(feed["items"]), MEAT & set(ids(feed))) == (True, 8, set())


def test_a_preloaded_client_needs_the_store_no_more(cut):
    client = cut.client(preload=True)
    client.refresh()
    expected = [cut.client().feed(request(user_id=user)) for user in ODD_IDS]
    shutil.rmtree(cut.store)
    assert [client.feed(request(user_id=user)) for user in ODD_IDS] == expected


def test_forget_reads_and_rewrites_only_the_users_buckets(cut):
    def paths():
        return {path for table in PERSONAL_TABLES for path in bucket_paths(cut, table) if path}

    before, theirs = paths(), {path_of(cut, table, VEGETARIAN) for table in PERSONAL_TABLES}
    next(iter(before - theirs)).write_bytes(b"Reading this would be reported.")
    result = cli("forget", "--store", cut.store, "--user", VEGETARIAN)
    assert (result.code, "1 releases were replaced" in result.out) == (0, True), result.err
    assert before - paths() == theirs
    assert set(cut.store.glob("personal/*/*.parquet")) == paths()
    assert ids(cut.client().feed(request(user_id=VEGETARIAN, shelf="order_again"))) == []


def test_prune_takes_the_buckets_that_no_release_has(cut):
    used = set(cut.store.glob("personal/*/*.parquet"))
    for table in PERSONAL_TABLES:
        shutil.copy(path_of(cut, table, VEGETARIAN), cut.store / "personal" / table / "0-of-9-abc.parquet")
    assert cli("prune", "--store", cut.store).out == "0 deleted\n"
    assert cli("prune", "--store", cut.store, "--grace-hours", 0).out.endswith("4 deleted\n")
    assert set(cut.store.glob("personal/*/*.parquet")) == used
