"""`firstbite serve`, as a real process on loopback."""

import asyncio
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

import firstbite
from firstbite.serve.gateway import Gateway
from firstbite.serve.schemas import MAX_BODY_BYTES, Feed, Home
from firstbite.serve.turns import Turns
from firstbite.store.locations import open_files
from servers import BIN, Service, is_listening, require, wait_until
from shop import Shop, cli, ids, request

pytestmark = pytest.mark.slow

TOKEN = "a-token-of-some-length"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def shop_with_log(tmp_path_factory, _two_nights):
    shop = Shop(tmp_path_factory.mktemp("served"))
    shutil.copytree(_two_nights, shop.store)
    with Service(shop.store, "--log", shop.input, token=TOKEN) as service:
        yield shop, service


@pytest.fixture(scope="module")
def service(_two_nights):
    with Service(_two_nights, workers=2) as service:
        yield service


def varied_requests(shop):
    for n, order in enumerate(shop["orders"][-120:]):
        yield (
            request(request_id=f"q{n}", area=order["area"])
            | [
                {},
                {"user_id": order["user_id"]},
                {"diet": "veg", "lat": 20.3, "lon": 85.82, "at": "2027-03-21T08:00:00"},
                {"user_id": 7, "recent_opens": ["Puri-9"], "recent_open_seconds": [40], "recent_searches": ["pitza"]},
                {"candidates": ["Puri-3", "Puri-4", "nobody"], "city": " puri", "app_version": "9"},
                {"shelf": "similar", "similar_to": "Puri-1", "shelves": ["popular", "similar"]},
                {"shown": ["Puri-0"], "filters": {"max_price": 220}, "values": {}},
            ][n % 7]
        )


@contextmanager
def under_load(service):
    """Yields the growing list of (time sent, feed). Any error fails the test."""
    answers, stopped = [], Event()

    def call():
        with httpx.Client(base_url=service.url, timeout=60, trust_env=False) as caller:
            while not stopped.wait(0.01):
                sent = time.monotonic()
                answers.append((sent, caller.post("/v1/feed?top=12", json=request()).raise_for_status().json()))

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call) for _ in range(3)]
        try:
            yield answers
        finally:
            stopped.set()
        for caller in callers:
            caller.result()


def feeds_after(answers, moment):
    wait_until(lambda: sum(sent > moment for sent, _ in answers) >= 20, 30)
    return [feed for sent, feed in answers if sent > moment]


def samples(service, name):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {tuple(sorted(s.labels.values())): s.value for family in families for s in family.samples if s.name == name}


def test_feeds_and_home_screens_equal_the_clients(service, live):
    client, sources = firstbite.Client(live.store), set()
    for n, asked in enumerate(varied_requests(live)):
        top, explore = (3, 10, 50)[n % 3], n % 5 > 0
        feed = service.post("/v1/feed", asked, top=top, explore=explore)
        assert feed == client.feed(asked, top, explore=explore)
        home = service.post("/v1/home", asked, top=top, explore=explore)
        assert home == client.home(asked, top, explore=explore)
        assert len(Home.model_validate(home, extra="forbid").shelves) == len(asked.get("shelves", range(4)))
        sources |= {item.source for item in Feed.model_validate(feed, extra="forbid").items}
    assert {"personal", "popular"} <= sources
    assert service.post("/v1/feed", request()) == client.feed(request())


@pytest.mark.parametrize(
    ("body", "query", "status", "words"),
    [
        (request(lat=91), "", 422, "lat: "),
        (request(Diet="veg"), "", 422, "write diet"),
        (request(city="Purii"), "", 422, "city: "),
        (request(at="soon"), "", 422, "at: "),
        ({"city": "Puri"}, "", 422, "request_id: "),
        (request(recent_opens=["r"] * 1001), "", 422, "recent_opens: "),
        (request(area="x" * 1001), "", 422, "area: "),
        (request(user_id="\ud800"), "", 422, "user_id: "),
        (request(lat=float("nan")), "", 422, "lat: "),
        (request(), "?top=0", 422, "top: "),
        (request(), "?top=1001", 422, "top: "),
        ([], "", 422, "body: "),
        (b"", "", 422, "body: "),
        (b'{"city": ', "", 422, "body: is not JSON"),
        (b'{"city": "\xe9"}', "", 400, "UTF-8"),
        pytest.param(b"[" * 1_000_000, "", 400, "nested", id="deep"),
    ],
)
def test_a_bad_request_is_told_its_field(service, body, query, status, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    answer = service.http.post(f"/v1/feed{query}", content=content, headers=JSON)
    assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


def test_a_form_is_refused(service):
    answer = service.http.post("/v1/feed", content=json.dumps(request()), headers={"Content-Type": "text/plain"})
    assert (answer.status_code, "application/json" in answer.json()["error"]) == (415, True)


def test_an_oversized_body_is_refused_unread(service):
    connection = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=10)
    connection.request("POST", "/v1/feed", headers=JSON | {"Content-Length": str(10**10)})
    answer = connection.getresponse()
    assert (answer.status, "5,000,000 bytes" in json.load(answer)["error"]) == (413, True)
    connection.close()

    chunks = (b" " * 100_000 for _ in range(MAX_BODY_BYTES // 100_000 + 1))
    answer = service.http.post("/v1/feed", content=chunks, headers=JSON)
    assert (answer.status_code, "5,000,000 bytes" in answer.json()["error"]) == (413, True)


def test_metrics_add_up_over_the_workers_and_no_value_reaches_them_or_the_log(service):
    before = samples(service, "firstbite_http_requests_total")
    for n in range(40):  # A new connection each time, so that both workers get some.
        asked = request(
            user_id="private-user", recent_searches=["private-search"], city=("Puri", "private-city")[n % 2]
        )
        service.http.post("/v1/feed?who=private-query", json=asked, headers={"Connection": "close"})
    assert service.http.get("/private-path").status_code == 404
    after = samples(service, "firstbite_http_requests_total")
    counted = [("/v1/feed", "200"), ("/v1/feed", "422"), ("404", "other")]
    assert [after[labels] - before.get(labels, 0) for labels in counted] == [20, 20, 1]
    assert samples(service, "firstbite_http_request_seconds_count")["/v1/feed",] >= 40
    ended = 1805567400  # The midnight after DAY, in India.
    assert samples(service, "firstbite_served_release_age_seconds") == {
        ("Puri",): pytest.approx(time.time() - ended, abs=60)
    }
    assert "is served from release" in service.log()
    assert "private" not in service.log() + service.http.get("/metrics").text


def test_without_a_token_it_answers_only_to_loopback_names(service):
    assert service.url.startswith("http://127.0.0.1:")
    for host, status in {"localhost:1": 200, "[::1]:1": 200, "shop.example": 403, "[": 403}.items():
        assert service.http.post("/v1/feed", json=request(), headers={"Host": host}).status_code == status
    assert "--log" in service.http.post("/v1/events", json={}).json()["error"]


def test_a_token_guards_all_but_the_health_check_and_the_schema(shop_with_log):
    _, service = shop_with_log
    for wrong in "", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é".encode():
        for method, path in ("POST", "/v1/feed"), ("POST", "/v1/home"), ("POST", "/v1/events"), ("GET", "/metrics"):
            assert service.http.request(method, path, headers={"Authorization": wrong}).status_code == 401
    assert service.http.post("/v1/feed", json=request(), headers={"Host": "shop.example"}).status_code == 200
    assert list(httpx.get(f"{service.url}/healthz", trust_env=False).json()["releases"]) == ["Puri"]
    assert httpx.get(f"{service.url}/openapi.json", trust_env=False).json()["security"] == [{"token": []}]


def test_it_refuses_to_start_unsafely_or_in_vain(live, monkeypatch):
    def refusal(*options, store=live.store):
        result = cli("serve", "--store", store, *options)
        return result.code, result.err

    monkeypatch.delenv("FIRSTBITE_SERVE_TOKEN", raising=False)
    code, message = refusal("--host", "0.0.0.0")
    assert (code, "set FIRSTBITE_SERVE_TOKEN" in message) == (2, True)
    code, message = refusal(store=live.input)
    assert (code, "holds no release" in message) == (4, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, message = refusal("--port", taken.getsockname()[1])
    assert (code, "another --host or --port" in message) == (2, True)
    monkeypatch.setenv("FIRSTBITE_SERVE_TOKEN", "short")
    code, message = refusal()
    assert (code, "16 characters" in message) == (2, True)


def test_no_request_fails_through_a_swap_a_block_an_outage_and_a_stop(live):
    with Service(live.store, workers=2) as service:
        with under_load(service) as answers:
            newest = live.status()["release_id"]
            assert {feed["release_id"] for feed in feeds_after(answers, 0)} == {newest}

            live.command("rollback")
            older = live.status()["release_id"]
            live.command("block", "--restaurant", "Puri-0")
            feeds = feeds_after(answers, time.monotonic() + 2)
            assert "Puri-0" in ids(answers[0][1])
            assert {(feed["release_id"], "Puri-0" in ids(feed)) for feed in feeds} == {(older, False)}
            assert older != newest

            live.store.rename(live.store.with_name("away"))
            assert feeds_after(answers, time.monotonic() + 0.5)[-1] == feeds[-1]
            assert service.http.get("/healthz").json() == {"releases": {"Puri": older}}
            assert service.http.post("/v1/feed", json=request(city="Pune")).status_code == 503

        # A request whose body is only half sent when the service is told to stop.
        body, port = json.dumps(request()).encode(), int(service.url.rpartition(":")[2])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("POST", "/v1/feed", body[:20], JSON | {"Content-Length": str(len(body))})
        service.process.terminate()
        time.sleep(2.5)
        connection.send(body[20:])
        assert json.load(connection.getresponse())["release_id"] == older
        connection.close()
        assert service.process.wait(30) == 0


def test_on_s3_a_block_holds_within_two_seconds_even_with_no_traffic(live, bucket):
    folder, remote = open_files(live.store), open_files(bucket)
    for path in (*folder.walk("public"), *folder.walk("personal")):
        remote.write(path, folder.read(path))
    with Service(bucket) as service:
        assert "Puri-0" in ids(service.post("/v1/feed", request()))
        assert cli("block", "--store", bucket, "--city", "Puri", "--restaurant", "Puri-0").code == 0
        time.sleep(2)
        assert "Puri-0" not in ids(service.post("/v1/feed", request()))


def test_workers_are_replaced_when_dead_or_asked_and_none_outlives_a_killed_parent(live):
    with Service(live.store, "--no-personal") as service:
        (worker,) = (
            child for child in psutil.Process(service.process.pid).children() if "spawn_main" in str(child.cmdline())
        )
        worker.kill()
        asked = request(user_id="Puri-u1")
        assert service.post("/v1/feed", asked) == firstbite.Client(live.store, personal=False).feed(asked)
        loads = service.log().count("is served from release")
        service.process.send_signal(signal.SIGHUP)
        with under_load(service) as answers:
            wait_until(lambda: service.log().count("is served from release") > loads)
            feeds_after(answers, time.monotonic() + 2)
        service.process.kill()
        wait_until(lambda: not is_listening(int(service.url.rpartition(":")[2])), 30)


def test_schemathesis_finds_no_fault(shop_with_log, tmp_path):
    _, service = shop_with_log
    # Left to itself it would hardly ever name a city that exists, and so never reach the ranker.
    (tmp_path / "hooks.py").write_text(
        "import schemathesis\n"
        "@schemathesis.hook\n"
        "def before_call(context, case, kwargs):\n"
        "    if isinstance(case.body, dict) and isinstance(case.body.get('city'), str) and case.body['city'] != '0':\n"
        "        case.body['city'] = 'Puri'\n"
    )
    before = samples(service, "firstbite_http_requests_total").get(("/v1/feed", "200"), 0)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [BIN / "schemathesis", "run", f"{service.url}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}"]
    command += ["--checks", checks, "--max-examples", "50", "--seed", "1", "--phases", "coverage,fuzzing"]
    command += ["--suppress-health-check", "all"]
    env = {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr + service.log()
    counts = samples(service, "firstbite_http_requests_total")
    assert counts["/v1/feed", "200"] - before >= 50
    assert not [labels for labels in counts if any(label.startswith("5") for label in labels)]


def test_a_call_that_waits_for_the_store_holds_up_no_other():
    async def calls():
        turns, store_is_back = Turns(), Event()
        before, stuck, failing, after = (
            asyncio.create_task(turns.run(work)) for work in (lambda: 1, store_is_back.wait, lambda: 1 / 0, lambda: 2)
        )
        try:
            assert await asyncio.wait_for(asyncio.gather(before, after), 10) == [1, 2]
            with pytest.raises(ZeroDivisionError):
                await failing
            assert not stuck.done()
        finally:
            store_is_back.set()
        assert await stuck

    asyncio.run(calls())


def test_a_fault_is_logged_without_its_message(caplog):
    async def faulty(scope, receive, send):
        raise KeyError(scope["query_string"])

    answer = TestClient(Gateway(faulty, None), base_url="http://localhost").get("/v1/feed?user=private")
    assert answer.status_code == 500
    assert ("KeyError" in caplog.text, "in faulty" in caplog.text) == (True, True)
    assert "private" not in answer.text + "".join(r.getMessage() for r in caplog.records if r.name == "firstbite")


def test_the_manuals_node_script_gets_a_personal_feed_and_logs_it(live, tmp_path):
    (script,) = re.findall(r"```js\n(.*?)```", (Path(__file__).parents[2] / "docs/serving.md").read_text(), re.DOTALL)
    (tmp_path / "feed.mjs").write_text(script)
    user = live["orders"][0]["user_id"]
    with Service(live.store, "--log", live.input, token=TOKEN) as service:
        env = {"FIRSTBITE_URL": service.url, "FIRSTBITE_SERVE_TOKEN": TOKEN}
        lines = subprocess.check_output([require("node"), tmp_path / "feed.mjs", "Puri", user], env=env, text=True)
    assert re.match(r"1\. Puri-\d+ \(personal\)", lines), lines
    assert lines.endswith("{ impressions: 4, actions: 1 }\n")
