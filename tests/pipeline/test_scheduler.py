"""A real scheduler on PostgreSQL, started as `make airflow` starts it, and driven through its REST API."""

import json
import shutil
import urllib.parse
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psutil
import pytest

import firstbite
from airflow_api import Api
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import NEW_TOWN, OLDER_TOWNS
from local_airflow import environment, running
from servers import free_port, postgres, wait_until
from shop import cli

pytestmark = pytest.mark.system

DOWNSTREAM = """
from airflow.sdk import Asset, dag, task

@dag(schedule=[Asset("firstbite_release")])
def downstream():
    task(lambda: None, task_id="pull")()

downstream()
"""


def test_a_launch_across_a_step_down_in_share_and_two_backfills_of_the_same_dates(tmp_path):
    cities, store = (NEW_TOWN.name, OLDER_TOWNS[0].name), tmp_path / "store"
    # The launch is timed so that the schedule's latest run, at 02:00 UTC, builds day 6.
    launch = (datetime.now(UTC) - timedelta(days=6, hours=2)).date()
    towns = [replace(OLDER_TOWNS[0], launch_date=launch - timedelta(400)), replace(NEW_TOWN, launch_date=launch)]
    tables = simulate_tables(towns, launch - timedelta(21), launch + timedelta(6), scale=0.25)
    write_tables(tables, tmp_path / "input")
    (tmp_path / "input" / "firstbite.toml").write_text("[training]\nmax_examples = 3000")
    env = environment(tmp_path / "airflow", free_port(), tmp_path / "input", store)
    dags = shutil.copytree(env["AIRFLOW__CORE__DAGS_FOLDER"], tmp_path / "dags")
    (dags / "downstream.py").write_text(DOWNSTREAM)

    def status():
        return json.loads(cli("status", "--store", store, "--json").out)["cities"]

    earlier = set(psutil.Process().children(recursive=True))  # Such as the JVM that Spark's tests leave running.
    with postgres() as database:
        own = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database, "AIRFLOW__CORE__DAGS_FOLDER": str(dags)}
        with running(env | own | {"FIRSTBITE_NIGHTLY_CRON": "0 2 * * *"}) as password:
            api = Api(env["AIRFLOW__API__BASE_URL"], password)
            wait_until(lambda: api.call("/api/v2/dags")["total_entries"] == 6, 300)
            started = set(psutil.Process().children(recursive=True)) - earlier
            sockets = [one for child in started for one in _sockets(child)]
            assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}

            runs = "/api/v2/dags/firstbite_nightly/dagRuns"
            (scheduled,) = wait_until(lambda: api.call(runs)["dag_runs"], 300)
            tasks = api.finish(f"{runs}/{urllib.parse.quote(scheduled['dag_run_id'])}")
            assert {one["rendered_map_index"] for one in tasks if one["task_id"] == "city.release"} == set(cities)
            first = status()[NEW_TOWN.name]
            assert (first["date"], first["exploration_share"]) == (str(launch + timedelta(5)), 0.2)
            assert first["model_id"].startswith(first["date"])  # There was no model, so the night trained one.

            api.finish(api.trigger("weekly", date=str(launch + timedelta(6))))
            api.finish(api.trigger("nightly", date=str(launch + timedelta(6))))
            live = status()
            second = live[NEW_TOWN.name]
            assert (second["date"], second["exploration_share"]) == (str(launch + timedelta(6)), 0.16)
            assert second["model_id"].startswith(second["date"])

            days = {"from": str(launch + timedelta(1)), "to": str(launch + timedelta(2))}
            runs = [api.trigger("backfill", city=city, reason="a test", dry_run=False, **days) for city in cities]
            for city, run in zip(cities, runs, strict=True):
                api.finish(run)
                words = api.call(f"{run}/taskInstances/result/xcomEntries/return_value")["value"]
                assert f"{city}: 2 of 2 day(s)" in words
                assert f"The live release did not change: it is {live[city]['release_id']}" in words
                assert firstbite.Client(store, date=launch + timedelta(2)).release(city)
            events = api.call("/api/v2/assets/events")["asset_events"]
            assert sorted(event["extra"]["city"] for event in events) == sorted(cities * 2)
            assert api.call("/api/v2/dags/downstream/dagRuns")["total_entries"] >= 2


def _sockets(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []
