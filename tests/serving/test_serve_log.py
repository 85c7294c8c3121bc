"""What `firstbite serve --log` takes, and what the night makes of it."""

import random
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pyarrow.parquet as pq
import pytest

from firstbite.ingest.tables import ACTIONS, IMPRESSIONS
from firstbite.serve.event_log import SCHEMAS, EventLog
from firstbite.store.locations import open_files
from servers import Service, wait_until
from shop import AREAS, DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

OPEN = {"user_id": "u1", "acted_at": "2027-03-21T13:01:00+05:30", "kind": "open", "restaurant_id": "Puri-2"}


def logged(folder, table):
    return [
        row for path in sorted(folder.glob(f"{table}/served/*/*.parquet")) for row in pq.read_table(path).to_pylist()
    ]


def seen(feed, cards=None):
    return {"receipt": feed["receipt"], "restaurant_ids": ids(feed)[:cards]}


def action(user):
    return {"actions": [OPEN | {"user_id": user, "acted_at": datetime(2027, 3, 21, tzinfo=UTC)}]}


@pytest.fixture(scope="module")
def logging(tmp_path_factory, _two_nights):
    folder = tmp_path_factory.mktemp("log")
    with Service(_two_nights, "--log", folder, "--seal-seconds", 1) as service:
        yield service, folder


def test_the_log_has_the_input_tables_columns():
    for table in IMPRESSIONS, ACTIONS:
        assert set(SCHEMAS[table.name].names) == {column.name for column in table.columns}


def test_the_rows_are_the_clients_and_only_the_owners_group_may_read_them(logging, live):
    service, folder = logging
    asked = request(request_id="rows", user_id="u1", lat=20.36, lon=85.82, at="2027-03-21T13:00:00")
    feed = service.post("/v1/feed", asked)
    assert {name: feed[name] for name in feed.keys() - {"receipt"}} == live.client().feed(asked)
    events = {"seen": [{"receipt": feed["receipt"], "restaurant_ids": ids(feed)[2:5] * 2}], "actions": [OPEN]}
    assert service.post("/v1/events", events) == {"impressions": 3, "actions": 1}

    wait_until(lambda: logged(folder, "impressions") and logged(folder, "actions"), 30)
    shown_at = datetime(2027, 3, 21, 7, 30, tzinfo=UTC)  # The request's time was on the city's clock.
    blank = dict.fromkeys(SCHEMAS["impressions"].names)
    expected = [blank | row | {"shown_at": shown_at} for row in live.client().impressions(asked, feed)[2:5]]
    assert logged(folder, "impressions") == expected
    assert logged(folder, "actions") == [
        OPEN | {"acted_at": shown_at + timedelta(minutes=1), "text": None, "seconds": None}
    ]
    assert not [path for path in folder.rglob("*") if path.stat().st_mode & stat.S_IRWXO]


def test_each_shelf_and_page_is_logged_with_its_own_positions(logging):
    service, folder = logging
    home = service.post("/v1/home", request(request_id="home", shelves=["popular", "feed"]), top=2)
    first = service.post("/v1/feed", request(request_id="paged"), top=3)
    second = service.post("/v1/feed", request(request_id="paged", shown=ids(first)), top=2)
    assert service.post("/v1/events", {"seen": list(map(seen, [*home["shelves"], second]))})["impressions"] == 6
    EventLog(open_files(folder)).seal()
    rows = [row for row in logged(folder, "impressions") if row["request_id"] in ("home", "paged")]
    places = {("popular", 1), ("popular", 2), ("feed", 1), ("feed", 2), ("feed", 4), ("feed", 5)}
    assert {(row["shelf"], row["position"]) for row in rows} == places


def test_a_caller_cannot_make_up_a_card_or_its_propensity(logging):
    service, folder = logging
    feed, other = (service.post("/v1/feed", request(request_id=name), top=3) for name in ("refused", "other"))
    spliced = f"{other['receipt'].rpartition('.')[0]}.{feed['receipt'].rpartition('.')[2]}"
    refused = {
        "seen.1.receipt: ": {"seen": [seen(feed), seen(other) | {"receipt": spliced}]},
        "seen.0.receipt: ": {"seen": [seen(feed) | {"receipt": "é"}]},
        "seen.0.restaurant_ids.1: ": {"seen": [seen(feed) | {"restaurant_ids": [ids(feed)[0], "Puri-11"]}]},
        "seen.0.propensity: ": {"seen": [seen(feed) | {"propensity": 0.001}]},
        "impressions: ": {"impressions": []},
        "actions.0.acted_at: ": {"seen": [seen(feed)], "actions": [OPEN | {"acted_at": "2027-03-21T13:01:00"}]},
        "actions.0: text": {"actions": [OPEN | {"kind": "search"}]},
        "actions: ": {"actions": [OPEN] * 1001},
    }
    for words, events in refused.items():
        answer = service.http.post("/v1/events", json=events)
        assert (answer.status_code, answer.json()["error"][: len(words)]) == (422, words)
    EventLog(open_files(folder)).seal()
    assert "refused" not in {row["request_id"] for row in logged(folder, "impressions")}


def test_what_was_acknowledged_survives_a_kill_and_receipts_outlive_the_service(live):
    acknowledged, folder = [], live.input

    def report_until_killed(caller):
        for n in range(10_000):
            try:
                feed = service.post("/v1/feed", request(request_id=f"{caller}-{n}"))
                service.post("/v1/events", {"seen": [seen(feed, 2)]})
            except httpx.TransportError:
                return
            acknowledged.append(feed)

    with Service(live.store, "--log", folder, workers=2) as service, ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(report_until_killed, caller) for caller in range(8)]
        wait_until(lambda: len(acknowledged) >= 60 or any(caller.done() for caller in callers), 60)
        service.kill()
    assert [caller.result() for caller in callers] == [None] * 8
    assert not logged(folder, "impressions")

    with Service(live.store, "--log", folder) as service:
        cards = [(row["request_id"], row["restaurant_id"]) for row in logged(folder, "impressions")]
        assert len(cards) == len(set(cards))
        assert {(feed["request_id"], card) for feed in acknowledged for card in ids(feed)[:2]} <= set(cards)

        # While the log cannot be written, nothing is acknowledged, and feeds go on.
        shutil.rmtree(pending := folder / "_service" / "pending")
        pending.touch()
        events = {"seen": [seen(acknowledged[0], 3)]}
        assert service.http.post("/v1/events", json=events).status_code == 503
        assert service.post("/v1/feed", request())["items"]
        pending.unlink()
        assert service.post("/v1/events", events)["impressions"] == 3
        service.stop()
    assert len(logged(folder, "impressions")) == len(cards) + 3


def test_a_night_that_reads_only_the_services_log_publishes_and_passes_the_log_check(tmp_path):
    shop, dice, day = Shop(tmp_path), random.Random(0), DAY + timedelta(1)
    shop["restaurants"] += [
        row | {"restaurant_id": f"new-{n}", "name": f"Newcomer {n}", "listed_at": DAY - timedelta(3)}
        for n, row in enumerate(shop["restaurants"] * 2)
    ]
    shop.settings += "[exploration]\nsteady_share = 0.1\nrandom_share = 0.1\n"
    shop.publish()
    events, slots = {"seen": [], "actions": []}, {}
    with Service(shop.store, "--log", shop.input, "--seal-seconds", 1) as service:
        for n in range(500):
            user, area, hour = f"Puri-u{n}", list(AREAS)[n % 2], f"{day}T{dice.choice([8, 12, 13, 17, 20, 21]):02d}"
            feed = service.post("/v1/feed", request(request_id=f"v{n}", user_id=user, area=area, at=f"{hour}:10:00"))
            events["seen"].append(seen(feed, cards := dice.choice([4, 10, 10])))
            slots |= {(f"v{n}", item["restaurant_id"]): item for item in feed["items"][:cards]}
            if n % 8 == 0:
                chosen, tap = dice.choice(ids(feed)[:cards]), {"user_id": user, "acted_at": f"{hour}:11:00+05:30"}
                events["actions"] += [tap | {"kind": "open", "restaurant_id": chosen, "seconds": 30}]
                events["actions"] += [tap | {"kind": "search", "text": "biryani"}]
                shop.order(chosen, f"{hour}:15:00", user, area, request_id=f"v{n}")
        service.post("/v1/events", events)
        wait_until(lambda: logged(shop.input, "actions"), 30)
        service.post("/v1/events", events)  # A retry, which lands in another file.
        service.stop()
    assert len(logged(shop.input, "impressions")) == 2 * len(slots)
    # What a kill in the middle of a write leaves.
    (next((shop.input / "impressions" / "served").iterdir()) / ".0f3a").write_bytes(b"PAR1 half")

    shop.publish(day=day)
    assert shop.status()["date"] == str(day)
    stored = shop.stored("impressions")
    assert len(stored) == len(slots)
    assert {(row["request_id"], row["restaurant_id"]): (row["source"], row["propensity"]) for row in stored} == {
        card: (item["source"], item["propensity"]) for card, item in slots.items()
    }
    assert {"explore", "random"} <= {row["source"] for row in stored}
    assert len(shop.stored("actions")) == len(events["actions"])
    check = shop.check(day)
    assert check.code == 0, check.out + check.err
    assert f"The log has {len(slots):,} cards in 500 feeds" in check.out
    assert "63 of 63 orders with a request_id (100%) find their card" in check.out
    assert "Exploration has" in check.out


def test_forget_erases_the_services_files_and_leaves_the_companys(live):
    log = EventLog(open_files(live.input))
    assert "No service has logged" in cli("forget", "--store", live.store, "--user", "gone", "--log", live.input).err
    log.receipt_key()
    for user in "gone", "stays":
        log.append(action(user))
    log.seal()
    log.append(action("gone"))
    (draft := live.input / "_service" / "pending" / "actions" / ".0f3a").write_text("gone")
    (exported := live.input / "actions" / "app.csv").write_text("user_id\ngone\n")

    result = cli("forget", "--store", live.store, "--user", "gone", "--log", live.input)
    assert (result.code, "2 rows left the service's log" in result.out) == (0, True), result.err
    assert [row["user_id"] for path in live.input.rglob("*.parquet") for row in pq.read_table(path).to_pylist()] == [
        "stays"
    ]
    assert (draft.exists(), exported.exists()) == (False, True)


def test_on_s3_racing_sealers_lose_nothing_and_a_damaged_file_holds_nothing_back(bucket, tmp_path, caplog):
    files = open_files(bucket)
    logs = [EventLog(open_files(bucket)) for _ in range(2)]
    assert logs[0].receipt_key() == logs[1].receipt_key()
    files.write("_service/pending/actions/2027-01-01T000000-bad.parquet", b"damaged")

    def work(number):
        for n in range(10):
            logs[number].append(action(f"u{number}-{n}"))
            if n % 3 == 0:
                logs[number].seal()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    for path in files.walk("actions"):
        open_files(tmp_path).write(path, files.read(path))
    assert {row["user_id"] for row in logged(tmp_path, "actions")} == {f"u{a}-{n}" for a in range(2) for n in range(10)}
    assert files.names("_service/pending/actions") == ["2027-01-01T000000-bad.parquet"]
    assert "bad.parquet is damaged" in caplog.text
