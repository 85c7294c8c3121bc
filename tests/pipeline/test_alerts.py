"""Alerts, as a mail server and a webhook on loopback receive them."""

import email
import email.policy
import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from prometheus_client.parser import text_string_to_metric_families

from firstbite.alerts.sending import send_due
from firstbite.alerts.settings import AlertSettings
from firstbite.store.folder import Folder
from firstbite.store.runs import CityOutcome, Failure, RunRecord
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

SECRET = "s3cret-token-0f-the-hook"
SUMMARY = "Daily summary for 20 March 2027 (Puri)"
MORNING = datetime(2027, 3, 21, 3, tzinfo=UTC)  # Just after the night of DAY.


class Inbox(list):
    """Messages as title and body."""

    status = 200

    def titles(self):
        """Those that came since the last look."""
        titles, self.bodies = [title for title, _ in self], [body for _, body in self]
        self.clear()
        return titles

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.append((str(message["Subject"]), message.get_body(("html", "plain")).get_content()))
        return "250 OK"


@pytest.fixture
def mail():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    inbox.url = f"mailto://127.0.0.1:{port}?from=firstbite@example.com&to=team@example.com"
    yield inbox
    server.stop()


@pytest.fixture
def hook(monkeypatch):
    inbox = Inbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if inbox.status == 200:
                inbox.append((message["title"], message["message"]))
            self.send_response(inbox.status)
            self.end_headers()
            self.wfile.write(self.path.encode())  # A server may well quote the URL.

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        inbox.url = f"json://127.0.0.1:{server.server_port}/{SECRET}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("FIRSTBITE_ALERT_URLS", inbox.url)
        yield inbox
        server.shutdown()


@pytest.fixture
def _any_date(monkeypatch):
    """For the commands, which read the real clock."""
    monkeypatch.setenv("FIRSTBITE_MAX_RELEASE_HOURS", "1e9")
    monkeypatch.setenv("FIRSTBITE_LATE_HOURS", "1e6")


def send(shop, now=MORNING):
    return send_due(Folder(shop.store), AlertSettings.from_environment(), now)


def record_night(shop, day=DAY, error=None, **outcome):
    cities = {} if error else {"Puri": CityOutcome(**outcome)}
    RunRecord(date=day, error=error, cities=cities).save(Folder(shop.store))


@pytest.mark.usefixtures("_any_date")
def test_a_blocked_night_is_told_once_by_mail_and_webhook_and_again_when_it_clears(live, hook, mail, monkeypatch):
    monkeypatch.setenv("FIRSTBITE_ALERT_URLS", f"{mail.url}, {hook.url}")
    orders = live["orders"]
    live["orders"] = [row | {"status": "cancelled"} if str(DAY) in row["ordered_at"] else row for row in orders]
    assert live.run().code == 3
    assert mail.titles() == hook.titles() == ["The night was blocked (Puri)", SUMMARY]
    assert f"The run for {DAY} was blocked" in hook.bodies[0]
    assert cli("alerts", "--store", live.store).out == "Nothing was sent.\n"

    live["orders"] = orders
    live.publish()
    assert mail.titles() == hook.titles() == ["Cleared: The night was blocked (Puri)", SUMMARY]
    assert "Orders: 60 on the day, 1,260 for 7 February to 20 March\nNothing needs action." in hook.bodies[1]


def test_a_stopped_scheduler_is_one_alert_however_stale_the_release_gets(live, hook, mail, monkeypatch):
    monkeypatch.setenv("FIRSTBITE_LAUNCH_TEAM_URLS", mail.url)
    send(live, MORNING + timedelta(hours=28))
    assert (hook.titles(), mail.titles()) == ([], [SUMMARY])
    for hours in 30, 31, 100:
        send(live, MORNING + timedelta(hours=hours))
    assert (hook.titles(), mail.titles()) == (["The night is late (Puri)"], [])
    assert "Nothing has been published for 2027-03-21" in hook.bodies[0]


def test_a_new_cause_is_told_and_a_night_in_progress_clears_nothing(live, hook):
    tomorrow, day = MORNING + timedelta(1), DAY + timedelta(1)
    waiting = [Failure(check="orders.stale", message="No orders yet.", may_pass_later=True)]
    record_night(live, day, failures=waiting)
    send(live, tomorrow)
    assert hook.titles() == [SUMMARY]  # The export still has time to arrive.
    send(live, tomorrow + timedelta(hours=6))
    assert hook.titles() == ["The night was blocked (Puri)"]
    for now in tomorrow, tomorrow + timedelta(5):
        record_night(live, day)
        send(live, now)
    assert hook.titles() == []
    record_night(live, day, error="The disk is full.")
    send(live, tomorrow)
    assert (hook.titles(), "The disk is full." in hook.bodies[0]) == (["The night failed (Puri)"], True)


def test_a_stale_release_and_a_damaged_one(live, hook, monkeypatch):
    assert live.command("rollback").code == 0
    send(live, MORNING + timedelta(1))
    assert (hook.titles(), "is held" in hook.bodies[0]) == (["The release is stale (Puri)", SUMMARY], True)
    assert live.command("resume").code == 0
    live.order("Puri-0", f"{DAY}T13:00:00", "late")
    with monkeypatch.context() as quiet:
        quiet.delenv("FIRSTBITE_ALERT_URLS")
        live.publish()
    send(live, MORNING + timedelta(1))
    assert hook.titles() == ["Cleared: The release is stale (Puri)"]
    (live.release_folder() / "lists.json").write_text("{}")
    send(live)
    assert hook.titles() == ["The published feeds are damaged (Puri)"]


def test_a_stale_model(launch, tmp_path, hook, monkeypatch):
    shop = Shop(tmp_path, cities=())
    shutil.copytree(launch / "store", shop.store, ignore=shutil.ignore_patterns("private"))
    monkeypatch.setenv("FIRSTBITE_MAX_MODEL_DAYS", "0")
    send(shop, datetime(2027, 3, 1, 3, tzinfo=UTC))
    assert hook.titles() == ["The model is stale (Bhubaneswar, Indore, Pune)"]


@pytest.mark.usefixtures("_any_date")
def test_a_paused_restaurant_goes_to_the_launch_team_and_its_name_stays_text(tmp_path, hook, mail, monkeypatch):
    monkeypatch.setenv("FIRSTBITE_LAUNCH_TEAM_URLS", mail.url)
    shop = Shop(tmp_path)
    shop.restaurant("Puri-11").update(name="<a href=x>Dalma</a> & <!channel>", listed_at=DAY - timedelta(20))
    shop["orders"] = [row for row in shop["orders"] if row["restaurant_id"] != "Puri-11"]
    for n in range(12):
        shop.order("Puri-11", f"{DAY - timedelta(n)}T19:00:00", f"let-down{n}", status="cancelled")
    shop.publish()
    assert (hook.titles(), mail.titles()) == ([], ["A new restaurant is paused (Puri)", SUMMARY])
    assert "Dalma" in mail.bodies[0]
    assert not any(text in mail.bodies[0] for text in ("<a href", "<!channel", "let-down"))


@pytest.mark.usefixtures("_any_date")
def test_a_failed_alert_fails_no_night_leaks_no_secret_and_is_sent_later(live, hook, mail, monkeypatch, caplog):
    monkeypatch.setenv("FIRSTBITE_ALERT_URLS", f"{hook.url} {mail.url} nonsense://{SECRET}")
    hook.status = 500
    night = live.publish()
    assert "URL 1 of FIRSTBITE_ALERT_URLS (JSON) did not take" in night.err
    assert "URL 3 of FIRSTBITE_ALERT_URLS is not one that Apprise knows" in night.err
    assert mail.titles() == [SUMMARY]
    monkeypatch.setenv("FIRSTBITE_ALERT_URLS", f"{hook.url} {mail.url}")
    failed = cli("alerts", "--store", live.store)
    assert failed.code == 4
    hook.status = 200
    assert cli("alerts", "--store", live.store).code == 0
    assert (hook.titles(), mail.titles()) == ([SUMMARY], [])
    assert SECRET not in night.out + night.err + failed.out + failed.err + caplog.text
    assert not [path for path in live.store.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_senders_that_race_send_once(live, hook):
    with ThreadPoolExecutor(4) as threads:
        deliveries = list(threads.map(send, [live] * 4))
    assert (hook.titles(), sum(len(delivery.sent) for delivery in deliveries)) == ([SUMMARY], 1)


def test_the_command_can_test_the_urls_and_say_what_it_would_send(live, hook, monkeypatch, tmp_path):
    assert SUMMARY in cli("alerts", "--store", live.store, "--dry-run").out
    assert cli("alerts", "--store", live.store, "--test").code == 0
    assert hook.titles() == ["A test from firstbite"]
    assert not (live.store / "private" / "alerts").exists()
    assert cli("alerts", "--store", tmp_path / "mistyped").code == 4
    monkeypatch.setenv("FIRSTBITE_LATE_HOURS", "soon")
    wrong = cli("alerts", "--store", live.store)
    assert (wrong.code, "FIRSTBITE_LATE_HOURS" in wrong.err) == (2, True)


def test_status_prints_each_citys_gauges_even_when_one_is_in_trouble(live):
    assert live.command("block", "--restaurant", "Puri-1").code == 0
    odd = 'Say "no"\\ପୁରୀ'
    launches = [{"city": city, "timezone": "UTC", "launch_date": "2020-01-01"} for city in ("Puri", odd)]
    (live.store / "public" / "launches.json").write_text(json.dumps({"launches": launches}))
    result = cli("status", "--store", live.store, "--prometheus", "--max-release-hours", 1e9)
    families = text_string_to_metric_families(result.out)
    gauges = {
        (row.name.removeprefix("firstbite_"), row.labels["city"]): row.value for f in families for row in f.samples
    }
    age = (datetime.now(UTC) - datetime(2027, 3, 20, 18, 30, tzinfo=UTC)).total_seconds()
    assert (result.code, gauges["release_age_seconds", "Puri"]) == (0, pytest.approx(age, abs=60))
    wanted = {"release_live": 1, "exploration_share": 0.05, "blocked_restaurants": 1, "night_blocked": 0, "alarms": 0}
    assert {name: gauges[name, "Puri"] for name in wanted} == wanted
    assert (gauges["release_live", odd], gauges["alarms", odd]) == (0, 1)
    assert ("release_age_seconds", odd) not in gauges
