"""The console over HTTP: who gets in, and what its buttons do to the store."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from consoles import CITY_PAGES, PASSWORD, Person, field, make_app, text
from firstbite.console.jobs import Job
from firstbite.store.locations import open_files
from servers import wait_until
from shop import DAY, cli

pytestmark = pytest.mark.slow

NASTY = "<script>alert(1)</script> \"&' {{7*7}}"


@pytest.fixture
def app(live):
    return make_app(live.input, live.store)


@pytest.fixture
def person(app):
    return Person(app)


def routes(app, method):
    paths = [path for path, methods in app.openapi()["paths"].items() if method in methods]
    changes = {"/restaurant/{change}": "/restaurant/block", "/releases/{change}": "/releases/rollback"}
    return [changes.get(path, path) for path in paths if path not in ("/sign-in", "/sign-out", "/healthz")]


def test_every_page_and_form_needs_a_sign_in(app):
    stranger = TestClient(app, follow_redirects=False)
    token = field(stranger.get("/sign-in"), "token")
    answers = [stranger.get(path, params={"city": "Puri"}) for path in routes(app, "get")]
    answers += [stranger.post(path, params={"city": "Puri"}, data={"token": token}) for path in routes(app, "post")]
    assert len(answers) > 30
    assert {(answer.status_code, answer.headers["location"][:8]) for answer in answers} == {(303, "/sign-in")}


def test_signing_in_returns_to_the_page_and_never_to_another_site(app):
    for wanted, reached in ("/releases?city=Puri", "/releases?city=Puri"), ("//example.invalid", "/"):
        browser = TestClient(app, follow_redirects=False)
        form = {"token": field(browser.get("/sign-in"), "token"), "name": "planner", "next": wanted}
        assert browser.post("/sign-in", data=form | {"password": "wrong"}).status_code == 401
        assert browser.post("/sign-in", data=form | {"password": PASSWORD}).headers["location"] == reached


def test_guessing_the_password_is_slowed(person):
    codes = [person.post("/sign-in", name="x", password=f"guess {n}").status_code for n in range(11)]
    assert codes == [401] * 10 + [429]


def test_a_sign_in_outlives_a_restart_but_not_a_new_password(live, person):
    for password, path in (PASSWORD, "/"), ("another long password", "/sign-in"):
        app = make_app(live.input, live.store, chosen_password=password)
        assert TestClient(app, "http://localhost", cookies=person.http.cookies).get("/").url.path == path
    person.post("/sign-out")
    assert person.get("/").url.path == "/sign-in"


def test_no_form_works_from_another_site(live, app, person):
    other = Person(app)
    for path in routes(app, "post"):
        assert person.post(path, {"id": "Puri-0"}, token=other.token).status_code == 403
    person.http.headers["sec-fetch-site"] = "same-site"
    assert person.post("/restaurant/block", {"id": "Puri-0"}).status_code == 403
    assert "Puri-0" in live.feed()


def test_only_the_proxy_can_name_the_user(live):
    app = make_app(live.input, live.store, user_header="X-User", public_url="https://launch.test")

    def visit(url="https://launch.test", peer="127.0.0.1", **headers):
        return TestClient(app, url, client=(peer, 1), headers=headers).get("/")

    named = {"X-User": "planner@launch.test"}
    assert "planner@launch.test" in text(page := visit(**named))
    assert "secure" in page.headers["set-cookie"]
    assert [visit().status_code, visit(peer="192.0.2.1", **named).status_code] == [403, 403]
    assert visit("http://elsewhere.test", **named).status_code == 403


def test_unsafe_options_are_refused(live, monkeypatch):
    command = "console", "--input", live.input, "--store", live.store, "--port", 0
    assert "--public-url" in cli(*command, "--user-header", "X-User").err
    monkeypatch.setenv("FIRSTBITE_CONSOLE_PASSWORD", "short")
    assert "at least 12 characters" in cli(*command).err


def test_every_page_opens_with_nothing_at_all_and_with_only_a_city(tmp_path):
    person = Person(make_app(tmp_path / "input", tmp_path / "store"), city=f"São/Tomé {NASTY}"[:60].strip())
    assert "No cities yet" in person.read("/")
    assert "The calendar is empty" in person.read("/calendar")
    saved = person.post("/calendar/save", name=person.city, timezone="africa/sao_tome", launch_date="2100-01-01")
    assert "It has no restaurants yet" in text(saved)
    for path in ("/", "/calendar", *CITY_PAGES):
        assert person.city in person.read(path)
        assert "<script>alert" not in person.get(path).text


def test_a_restaurants_name_stays_text(shop):
    shop.restaurant("Puri-0")["name"] = NASTY
    person = Person(make_app(shop.write().input, shop.store), name=NASTY)
    person.post("/starters/save", restaurant="Puri-0")
    for path in "/restaurants", "/restaurant", "/starters":
        assert NASTY in person.read(path, id="Puri-0")
        assert "<script>alert" not in person.get(path, id="Puri-0").text


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/city?city=Purri", 404, "Did you mean Puri?"),
        ("/nowhere", 404, "no such page"),
        ("/restaurant?city=Puri&id=nobody", 404, "no restaurant with that id"),
        ("/preview?city=Puri&at=noon", 400, "wrong kind: at"),
        ("/preview?city=Puri&day=0001-01-01", 200, "in the year 1"),
        ("/reports?city=Puri&day=2001-01-01", 404, "no report for that day"),
        ("/pages/console/secret", 404, "no such page"),
        ("/pages/reports/%2E%2E/console/secret", 404, "no such page"),
        ("/history/backup?path=../secret", 400, "path"),
    ],
)
def test_a_wrong_address_gets_a_sentence(person, address, status, words):
    page = person.http.get(address)
    assert (page.status_code, words in text(page)) == (status, True), text(page)


def test_the_preview_is_the_clients_feed(live, person):
    for diet in "", "veg":
        page = person.get("/preview", area="South", at="20:00", diet=diet)
        request = {"request_id": "preview", "city": "Puri", "at": f"{DAY + timedelta(1)}T20:00", "area": "South"}
        feed = live.client().feed(request | {"diet": diet})
        assert re.findall(r"id=(Puri-\d+)", page.text) == [item["restaurant_id"] for item in feed["items"]]
    assert "this customer is vegetarian" in person.read("/restaurant", id="Puri-2", diet="veg")


def test_a_restaurants_page_counts_its_orders(live, person):
    page = person.read("/restaurant", id="Puri-0")
    orders = [
        row for row in live["orders"] if row["restaurant_id"] == "Puri-0" and row["ordered_at"].startswith(str(DAY))
    ]
    assert f"20 March 2027 - {len(orders)} " in page
    assert "Views are not logged" in page


def test_blocking_reaches_feeds_and_the_history(live, person):
    page = person.post("/restaurant/block", {"id": "Puri-0"}, reason="Hygiene complaint")
    assert "No: it is not in" in text(page)
    assert "firstbite unblock" not in text(page)
    assert "Puri-0" not in live.feed()
    assert "1 restaurant." in person.read("/restaurants", show="blocked")
    live.command("block", "--restaurant", "not-listed")
    person.post("/restaurant/unblock", {"id": "Puri-0"})
    assert "Puri-0" in live.feed()
    events = re.findall(r"(?:Unb|B)locked .*?(?:planner|a command)", person.read("/history").partition("History 20")[0])
    assert sorted(events) == [
        "Blocked Biryani House 0 Hygiene complaint planner",
        "Blocked not-listed The pipeline or a command",
        "Unblocked Biryani House 0 planner",
    ]
    assert "no longer blocked" in text(person.post("/restaurant/unblock", {"id": "not-listed"}))


def test_two_people_who_roll_back_at_once_go_back_by_one(live, app, person):
    other, newest = Person(app, "analyst"), field(person.get("/releases"), "live")
    assert "Orders counted: from" in person.read("/release", id=newest)
    assert "on hold" in text(person.post("/releases/rollback", live=newest, reason="Odd feeds"))
    assert "nothing was done" in text(other.post("/releases/rollback", live=newest))
    assert (live.status()["date"], live.status()["held"]) == (str(DAY - timedelta(1)), True)
    assert "New releases are on hold" in person.read("/")
    other.post("/releases/resume", live=live.status()["release_id"])
    assert not live.status()["held"]


def test_reports_and_data_docs_are_served_with_no_scripts(live, person):
    address = re.search(r'<iframe[^>]* src="([^"]+)"', person.get("/reports").text)[1]
    page = person.get(address)
    assert page.content == (live.store / f"private/reports/Puri/{DAY}.html").read_bytes()
    assert "script-src" not in (policy := page.headers["content-security-policy"])
    assert "default-src 'none'" in policy
    docs = max(live.store.glob("private/runs/*/data_docs/index.html")).relative_to(live.store / "private")
    assert person.get(f"/pages/{docs}").content == (live.store / "private" / docs).read_bytes()


def test_pages_open_on_a_damaged_release_and_a_broken_export(live):
    shutil.rmtree(live.store / "public/releases")
    (live.store / f"private/reports/Puri/{DAY}.json").write_text("{")
    (live.input / "restaurants.csv").write_text("nothing,useful\n1,2\n")
    person = Person(make_app(live.input, live.store))
    for path in CITY_PAGES:
        person.read(path)
    assert "The restaurants cannot be read" in person.read("/")
    assert "The live release needs attention" in person.read("/")


def test_wrong_days_start_nothing(person):
    assert "Swap them" in text(person.post("/rebuild/backfill", first=str(DAY), last=str(DAY - timedelta(2))))
    assert "at most 400 days" in text(person.post("/rebuild/backfill", first="2020-01-01", last="2026-01-01"))
    assert "is not over" in text(person.post("/rebuild/night", day="2199-01-01"))
    assert "Recent runs" not in person.read("/rebuild")


def test_a_blocked_night_runs_once_and_says_why_in_a_new_console(live, app, person):
    night = {"day": str(DAY + timedelta(3)), "early": "on"}
    started = person.post("/rebuild/night", **night)
    other = Person(make_app(live.input, live.store), "analyst")
    assert other.post("/rebuild/night", **night).url == started.url
    assert "planner is running this" in text(other.post("/check"))
    wait_until(lambda: "Running" not in text(other.http.get(started.url)))
    page = text(other.http.get(started.url))
    assert "Did not finish" in page
    assert "feeds stay as they were" in page
    assert live.last_run()["cities"]["Puri"]["failures"][0]["message"][:20] in page
    assert "--date" not in page
    assert "The last night did not publish" in other.read("/")


def test_a_job_can_be_stopped(live, person):
    before = live.status()["release_id"]
    started = person.post("/rebuild/backfill", first=str(DAY - timedelta(15)), last=str(DAY), dry_run="yes")
    assert "0 of 16 days done" in text(started)
    person.post("/job/stop", {"id": started.url.params["id"]})
    wait_until(lambda: "It was stopped" in text(person.http.get(started.url)))
    assert live.status()["release_id"] == before


def test_a_crash_shows_no_traceback_and_a_dead_worker_is_noticed(live, person):
    then = datetime.now(UTC) - timedelta(hours=1)
    shared = {"kind": "check", "city": "Puri", "user": "planner", "started_at": then, "seen_at": then}
    for job in Job(job_id="1", exit_code=1, stderr="Traceback\nError: x", **shared), Job(job_id="2", **shared):
        open_files(live.store).write(job.path, job.to_bytes())
    assert "Traceback" not in person.read("/job", id="1")
    assert "Traceback" in person.get("/job/log", id="1").text
    assert "It was cut off" in person.read("/check")


@pytest.mark.system
def test_it_works_with_the_input_and_the_store_on_s3(shop, bucket):
    source = open_files(f"{bucket}/input")
    for path in shop.write().input.iterdir():
        source.write(path.name, path.read_bytes())
    person = Person(make_app(source.root, f"{bucket}/store"))
    assert "Saved" in text(person.post("/starters/save", cuisine="Odia"))
    assert b"Odia" in source.read("starter_lists.csv")
    started = person.post("/rebuild/night", day=str(DAY), early="on")
    wait_until(lambda: "Running" not in text(person.http.get(started.url)), 300)
    assert "is live" in text(person.http.get(started.url))
    assert "id=Puri-0&" in person.get("/preview").text
    person.post("/restaurant/block", {"id": "Puri-0"})
    assert "id=Puri-0&" not in person.get("/preview").text
    for path in CITY_PAGES:
        person.read(path)
