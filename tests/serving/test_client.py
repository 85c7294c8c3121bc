import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstbite.errors import NotReadyError, StoreError, UsageError
from shop import AREAS, CUISINES, DAY, Shop, cli, ids, request

NEXT = DAY + timedelta(1)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A launching city with one restaurant for each reason to be left out."""
    shop = Shop(tmp_path_factory.mktemp("awkward"), cities=("Cuttack",))
    shop.add_city("Puri", DAY - timedelta(2))
    shop.restaurant("Puri-0")["opening_hours"] = "18:00-02:00"
    shop.restaurant("Puri-1")["delivery_km"] = 5
    shop.restaurant("Puri-3")["closed_at"] = f"{NEXT} 12:00"
    shop.restaurant("Puri-4")["listed_at"] = NEXT + timedelta(1)
    shop.restaurant("Puri-6")["diet"] = None
    shop["users"] = [{"user_id": "traveller", "city": "Cuttack", "diet": "Vegetarian"}]
    shop.publish()
    shop.command("block", "--restaurant", "Puri-7")
    return shop.client()


RESTAURANTS = st.lists(st.sampled_from([f"Puri-{n}" for n in range(12)] + ["unknown"]), max_size=6)
WORDS = st.lists(st.sampled_from([*CUISINES, "Martian", "ପଖାଳ", "", "%"]), max_size=3)


@given(
    hours=st.integers(0, 71),
    top=st.integers(1, 50),
    explore=st.booleans(),
    fields=st.fixed_dictionaries(
        {"request_id": st.uuids().map(str)},
        optional={
            "user_id": st.sampled_from(["traveller", "stranger", None]),
            "area": st.sampled_from([*AREAS, "Atlantis", None]),
            "diet": st.sampled_from(["veg", "non_veg", None]),
            "candidates": RESTAURANTS,
            **dict.fromkeys(["recent_orders", "recent_opens"], RESTAURANTS),
            **dict.fromkeys(["favourite_cuisines", "recent_searches", "recent_skips"], WORDS),
            "recent_open_seconds": st.lists(st.floats(-5, 1e6), max_size=3),
        },
    ),
)
def test_a_feed_holds_exactly_what_may_be_shown(awkward, hours, top, explore, fields):
    asked = request(at=f"{NEXT + timedelta(hours // 24)}T{hours % 24:02d}:00:00", **fields)
    is_veg = (asked.get("diet") or ("veg" if asked.get("user_id") == "traveller" else None)) == "veg"
    out = {7} | ({2, 5, 8, 11} if is_veg else set())
    out |= {
        n
        for n, is_out in [(0, 2 <= hours % 24 < 18), (1, asked["area"] == "North"), (3, hours >= 12), (4, hours < 24)]
        if is_out
    }
    allowed = {f"Puri-{n}" for n in range(12) if n not in out}
    allowed &= set(asked.get("candidates", allowed))

    feed = awkward.feed(asked, top, explore=explore)
    shown = ids(feed)
    assert set(shown) <= allowed
    assert len(shown) == len(set(shown)) == min(top, len(allowed))
    if is_veg and "Puri-6" in shown:
        assert len(shown) == len(allowed)
        assert (shown[-1], feed["items"][-1]["diet_unknown"]) == ("Puri-6", True)
    assert awkward.feed(asked, top, explore=explore) == feed


def test_a_location_alone_places_the_request(live):
    assert live.feed(area=None, lat=20.26, lon=85.82)[0] == "Puri-1"


def test_stored_and_recent_orders_make_a_feed_personal(shop):
    for back in range(4):
        shop.order("Puri-8", f"{DAY - timedelta(back)} 13:00", "regular")
    shop.publish()
    client = shop.client()
    assert shop.feed().index("Puri-8") > 1
    assert shop.feed(user_id="regular", area=None)[0] == "Puri-8"
    assert shop.feed(recent_orders=["Puri-8", "Puri-8"])[0] == "Puri-8"
    sources = [client.feed(request(user_id=user))["items"][0]["source"] for user in ("regular", "stranger")]
    assert sources == ["personal", "popular"]


def test_it_swaps_while_serving_and_blocks_hold_at_once(live):
    client = live.client()
    old = client.feed(request())["release_id"]
    live.add_day("Puri", NEXT, 60)
    with ThreadPoolExecutor(1) as pool:
        night, seen = (
            pool.submit(
                subprocess.run,
                [
                    sys.executable,
                    "-m",
                    "firstbite",
                    "run",
                    "--input",
                    live.write().input,
                    "--store",
                    live.store,
                    "--date",
                    str(NEXT),
                ],
                capture_output=True,
            ),
            [],
        )
        while not night.done():
            seen.append(client.feed(request())["release_id"])
    seen.append(client.feed(request())["release_id"])
    assert list(dict.fromkeys(seen)) == [old, live.status()["release_id"]]
    assert seen == sorted(seen)
    live.command("block", "--restaurant", "Puri-0")
    assert "Puri-0" not in live.feed(client=client)


def test_a_damaged_release_is_not_served_but_its_blocks_are(live, caplog):
    client = live.client()
    old = client.feed(request())["release_id"]
    live.add_day("Puri", NEXT, 60)
    live.publish(day=NEXT)
    (live.release_folder() / "popularity.parquet").write_bytes(b"damaged")
    live.command("block", "--restaurant", "Puri-0")
    for reader in (client, live.client()):
        feed = reader.feed(request())
        assert feed["release_id"] == old
        assert "Puri-0" not in ids(feed)
    assert "does not match its checksum" in caplog.text


@pytest.mark.parametrize(
    "fault", [shutil.rmtree, lambda store: (store / "public/log/Puri/3.json").write_text('{"format": 1, "ci')]
)
def test_it_keeps_serving_when_the_store_fails(live, fault):
    client = live.client()
    before = client.feed(request())
    fault(live.store)
    client.refresh()
    assert client.feed(request()) == before


def test_a_service_can_run_on_the_public_prefix_alone(live):
    expected = live.feed()
    shutil.rmtree(live.store / "personal")
    shutil.rmtree(live.store / "private")
    with pytest.raises(StoreError, match=r"Cannot read .*personal/.*personal=False"):
        live.feed()
    assert live.feed(client=live.client(personal=False)) == expected


def test_errors_name_their_cause(live, tmp_path):
    with pytest.raises(UsageError, match="at: Field required"):
        live.client().feed({"request_id": "q", "city": "Puri"})
    with pytest.raises(UsageError, match="It has Puri"):
        live.client().feed(request(city="Pury"))
    with pytest.raises(NotReadyError, match="holds no release"):
        Shop(tmp_path / "other", cities=()).feed()


def test_rank_survives_a_bad_line_and_its_impressions_are_tomorrows_input(live, tmp_path):
    requests = tmp_path / "requests.jsonl"
    lines = [json.dumps(request(request_id="a", user_id="u")), "{oops", "", json.dumps(request(request_id="b"))]
    requests.write_text("\n".join(lines), encoding="utf-8-sig")
    result = cli("rank", "--store", live.store, requests, "--top", 3, "--impressions", live.input / "impressions.jsonl")
    assert result.code == 2
    assert "line 2" in result.err
    assert [json.loads(line)["request_id"] for line in result.out.splitlines()] == ["a", "b"]
    live.add_day("Puri", NEXT, 60)
    live.publish(day=NEXT)
    logged = [(row["request_id"], row["position"]) for row in live.stored("impressions")]
    assert sorted(logged) == [(name, position) for name in "ab" for position in (1, 2, 3)]


LIMITS = [
    ("area", "x" * 1_000, "x" * 1_001, "at most 1000 characters"),
    ("recent_searches", ["x" * 1_000], ["x" * 1_001], "at most 1000 characters"),
    ("recent_opens", ["Puri-0"] * 1_000, ["Puri-0"] * 1_001, "at most 1000 items"),
    ("recent_open_seconds", [1] * 1_000, [1] * 1_001, "at most 1000 items"),
    ("candidates", ["Puri-0"] * 100_000, ["Puri-0"] * 100_001, "at most 100000 items"),
    ("candidates", [], [None] * 100_000, "valid string"),
    ("diet", "Pure Veg", "x" * 10_000_000, "'veg' or 'non_veg'"),
]


@pytest.mark.parametrize(("field", "within", "beyond", "reason"), LIMITS, ids=[limit[0] for limit in LIMITS])
def test_past_a_limit_the_refusal_is_short_and_names_the_field(awkward, field, within, beyond, reason):
    assert awkward.feed(request(**{field: within}))["request_id"] == "q"
    with pytest.raises(UsageError, match=f"{field}.*{reason}") as refusal:
        awkward.feed(request(**{field: beyond}))
    assert len(str(refusal.value)) < 150


def test_no_kind_of_bad_line_loses_another_feed(live, tmp_path):
    bad = {
        b'{"request_id": "cut': "not JSON",
        b"[" * 100_000: "not JSON",
        b"null": "valid dictionary",
        json.dumps(request(area="Caf\xe9"), ensure_ascii=False).encode("cp1252"): "not in UTF-8",
        json.dumps(request(user_id="\ud800")).encode(): "user_id",
        json.dumps(request(lat=float("nan"))).encode(): "lat",
        json.dumps(request(city="Atlantis")).encode(): "Atlantis",
        json.dumps(request(area="x" * 1_001)).encode(): "at most 1000 characters",
        b" " * 11_000_000 + b"{}": "over 5,000,000 characters",
    }
    good = json.dumps(request(recent_searches=["\ufffd \u2028"]), ensure_ascii=False).encode()
    requests = tmp_path / "requests.jsonl"
    requests.write_bytes(b"\r\n".join(line + b"\n" + good for line in bad))
    result = cli("rank", "--store", live.store, requests)
    assert (result.code, len(result.out.splitlines())) == (2, len(bad))
    for n, (error, reason) in enumerate(zip(result.err.splitlines(), bad.values(), strict=True)):
        assert error.startswith(f"Error: line {2 * n + 1}: ")
        assert reason in error


def test_serving_loads_no_pipeline_library(launch):
    asked = request(city="Bhubaneswar")
    script = f"import sys, firstbite; firstbite.Client(sys.argv[1]).feed({asked}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, launch / "store"], text=True).split()
    assert not {"duckdb", "great_expectations", "jax", "implicit"} & set(loaded)
