"""The DAGs through `dag.test()`. tests/pipeline/test_scheduler.py runs them under a real scheduler."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

import pytest

from firstbite.pipeline.graph import JOBS
from local_airflow import environment
from servers import wait_until
from shop import DAY, Shop

pytestmark = pytest.mark.slow

# Were any of it a template, a shell command or an option, it would not come through as it is.
ODD_CITY = "--{{ 7*7 }} $(touch x); O'Hare/.."


class Airflow:
    """One process for all the tests, since Airflow takes long to start. It keeps Airflow's settings out of this one."""

    def __init__(self, home):
        self.home = home
        env = environment(home, 9, home / "input", home / "store")
        command = [sys.executable, Path(__file__).parents[1] / "support" / "dag_runner.py"]
        with (home / "log").open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, env=env, text=True, cwd=home, **pipes)
        self.parsed = self._reply()

    def run(self, dag, shop, at=None, **conf):
        variables = {"input": str(shop.input), "store": str(shop.store)}
        print(json.dumps([f"firstbite_{dag}", at, conf, variables]), file=self.process.stdin, flush=True)
        return self._reply()

    def _reply(self):
        line = self.process.stdout.readline()
        assert line, self.log[-5000:]
        return json.loads(line)

    @property
    def log(self):
        return (self.home / "log").read_text()


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"))
    yield airflow
    airflow.process.kill()
    airflow.process.communicate()


def test_parsing_reads_no_data_and_imports_nothing_heavy(airflow):
    names = "backfill", "housekeeping", "launch_check", "nightly", "weekly"
    assert (airflow.parsed["dags"], airflow.parsed["errors"]) == ([f"firstbite_{name}" for name in names], {})
    assert not {"firstbite", "duckdb", "lightgbm", "pandas", "pyspark"} & set(airflow.parsed["imported"])
    assert not (airflow.home / "store").exists()


def test_every_run_and_task_has_a_timeout_and_a_hung_night_makes_way_for_the_next(airflow):
    assert all(all(hours) for hours in airflow.parsed["timeouts"].values())
    assert max(airflow.parsed["timeouts"]["firstbite_nightly"]) < 24


def test_after_an_outage_the_latest_missed_week_still_runs(airflow):
    assert 0 <= airflow.parsed["days_to_the_next_weekly_run"] + 7 <= 7


def test_a_rejected_city_fails_at_once_and_stops_no_other(airflow, tmp_path):
    shop = Shop(tmp_path, (ODD_CITY, "Puri"))
    shop["cities"][0]["timezone"] = "America/Lima"
    for row in shop["restaurants"] + shop["orders"]:
        if row["restaurant_id"].startswith(ODD_CITY):
            row.update(lat=row["lat"] - 32.4, lon=row["lon"] - 162.85)
    for row in [row for row in shop["orders"] if row["restaurant_id"][:4] == "Puri" and str(DAY) in row["ordered_at"]][
        :30
    ]:
        row["status"] = "cancelled"
    run = airflow.run("nightly", shop.write(), f"{DAY + timedelta(1)}T02:00:00+00:00")

    jobs = {name for name, job in JOBS.items() if job.scope == "city"} - {"starters", "archive"}
    assert {run["tasks"][f"date.{job}[0]"] for job in jobs} == {"success"}, airflow.log[-5000:]
    assert {run["tasks"][f"date.{job}[1]"] for job in jobs} == {"skipped"}
    assert (run["tasks"]["city.release[0]"], run["tasks"]["city.release[1]"], run["tries"]["city.release[1]"]) == (
        "success",
        "failed",
        1,
    )
    assert (run["state"], "[orders.cancelled]" in airflow.log) == ("failed", True)
    # At that hour the 20th is not over in Lima.
    status = shop.status(ODD_CITY)
    assert run["events"] == [{"city": ODD_CITY, "date": "2027-03-19", "release_id": status["release_id"]}]
    assert not (airflow.home / "x").exists()
    assert all(JOBS[name].title in airflow.log for name in ("wait", "starters", "archive"))
    for link in "Validation", "Report":
        page = unquote(run["links"][f"city.release _link_{link}"].removeprefix("http://127.0.0.1:8600/pages/"))
        assert (shop.store / "private" / page).is_file()
    assert run["tasks"]["send_alerts"] == "success"


def test_a_dates_cities_share_each_job_and_one_that_is_rejected_fails_alone(airflow, tmp_path):
    shop = Shop(tmp_path, ("Angul", "Cuttack", "Puri"), daily=40)
    for row in shop["orders"]:
        if row["restaurant_id"].startswith("Cuttack") and str(DAY) in row["ordered_at"]:
            row["status"] = "cancelled"
    start = len(airflow.log)
    run = airflow.run("nightly", shop.write(), date=str(DAY))

    assert [run["tasks"][f"city.release[{n}]"] for n in range(3)] == ["success", "failed", "success"], airflow.log[
        -5000:
    ]
    assert {event["city"]: event["release_id"] for event in run["events"]} == {
        city: shop.status(city)["release_id"] for city in ("Angul", "Puri")
    }
    assert (run["state"], airflow.log[start:].count("Build popularity")) == ("failed", 1)
    assert run["links"]["city.release _link_Report"].endswith(f"/pages/reports/Angul/{DAY}.html")


@pytest.mark.system
def test_a_late_city_waits_alone_and_publishes_when_its_orders_come(airflow, tmp_path):
    shop = Shop(tmp_path, ("Cuttack", "Puri"), daily=40)
    whole, start = shop["orders"], len(airflow.log)
    shop["orders"] = [row for row in whole if row["restaurant_id"][:4] == "Puri" or str(DAY) not in row["ordered_at"]]
    with ThreadPoolExecutor(1) as thread:
        night = thread.submit(airflow.run, "nightly", shop.write(), date=str(DAY))
        wait_until(lambda: night.done() or "up_for_reschedule" in airflow.log[start:].lower(), 900)
        try:
            assert (shop.status("Puri")["date"], (shop.store / "public/log/Cuttack").exists()) == (str(DAY), False)
        finally:
            shop.tables = {"orders": whole}
            shop.write()
        run = night.result()
    assert run["state"] == "success", airflow.log[-5000:]
    assert {event["city"]: event["release_id"] for event in run["events"]} == {
        city: shop.status(city)["release_id"] for city in ("Cuttack", "Puri")
    }


def test_a_mistake_in_a_form_gives_one_sentence_and_no_traceback(airflow, live):
    days = {"from": str(DAY), "to": str(DAY - timedelta(1)), "reason": "x"}
    for dag, form, sentence in [
        ("nightly", {"city": "Pury"}, "The calendar has no Pury, only Puri."),
        ("launch_check", {"city": "Pury"}, "Did you mean Puri?"),
        ("backfill", {"city": "Puri", **days}, "Swap them."),
    ]:
        start = len(airflow.log)
        assert airflow.run(dag, live, **form)["state"] == "failed"
        assert sentence in airflow.log[start:]
        assert "Traceback" not in airflow.log[start:]


def test_the_weekly_run_promotes_a_model(airflow, shop):
    shop.settings = "[training]\nmax_examples = 1000"
    run = airflow.run("weekly", shop.write(), date=str(DAY))
    assert run["state"] == "success", airflow.log[-5000:]
    assert "The new model goes live" in run["results"]["promote"]


def test_the_backfill_form_ends_in_plain_words(airflow, live):
    live.order("Puri-10", f"{DAY} 13:00", "late")
    form = {"city": "puri", "from": str(DAY), "to": str(DAY), "reason": "{{ 1/0 }} a late order", "dry_run": False}
    run = airflow.run("backfill", live.write(), **form)
    assert "The live release changed" in run["results"]["result"], airflow.log[-5000:]
    assert run["events"] == [{"city": "Puri", "date": str(DAY), "release_id": live.status()["release_id"]}]
    assert "Backfill: {{ 1/0 }} a late order" in live.last_run()["notes"]

    run = airflow.run("backfill", live, **form | {"city": "Pury"})
    assert (run["state"], run["events"], "Did you mean Puri?" in airflow.log) == ("failed", [], True)


def test_the_launch_check_leaves_its_page_and_housekeeping_probes_the_store(airflow, live):
    run = airflow.run("launch_check", live, city="Puri", date=str(DAY))
    assert "Puri: go" in run["results"]["go_or_no_go"], airflow.log[-5000:]
    assert (live.store / "private" / "reports" / "Puri" / "launch-check.html").exists()
    assert run["links"]["go_or_no_go _link_Launch_check"].endswith("/pages/reports/Puri/launch-check.html")

    (live.release_folder() / "lists.json").write_text("{}")
    assert airflow.run("housekeeping", live)["tasks"] == {
        "prune": "success",
        "check_ages": "failed",
        "send_alerts": "success",
    }
