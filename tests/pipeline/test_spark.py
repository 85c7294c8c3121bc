"""The same SQL on real Spark."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from firstbite.aggregate.snapshots import Snapshot
from firstbite.cli.inputs import open_input
from firstbite.experiments.analysis import analyse
from firstbite.experiments.log_check import check_log
from firstbite.gates.vegetarians import count_losses
from firstbite.launch.habits import Habits
from firstbite.learn.plan import Window
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.outputs import CleanTables, Promotion, Reports, Verdicts
from firstbite.pipeline.run import Run
from firstbite.pipeline.training import training_logs
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS, STARTER_LISTS, TIMEZONE
from firstbite.store.folder import Folder
from personal_tables import personal_rows
from seed import seed
from servers import require, spark_cluster, wait_until
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

SQL = Path(__file__).parents[2] / "sql"
# For tiny tables, compiling and planning are all the cost.
SMALL_DATA = (
    "--driver-java-options -XX:TieredStopAtLevel=1 --conf spark.sql.codegen.wholeStage=false "
    "--conf spark.sql.adaptive.enabled=false --conf spark.sql.constraintPropagation.enabled=false "
    "--conf spark.sql.shuffle.partitions=1 pyspark-shell"
)


@pytest.fixture(scope="module", autouse=True)
def _spark():
    require("java")
    os.environ["PYSPARK_SUBMIT_ARGS"] = SMALL_DATA
    yield
    del os.environ["PYSPARK_SUBMIT_ARGS"]
    from pyspark.sql import SparkSession

    if session := SparkSession.getActiveSession():
        session.stop()


def write_input(folder, day):
    """A small launch, with copies, guests, local times, a scraper, a burst and an experiment."""
    tables = simulate_tables([OLDER_TOWNS[0], NEW_TOWN], LAUNCH - timedelta(9), day + timedelta(1), scale=0.15)
    orders, cards = tables["orders"], tables["impressions"].query("position <= 3")
    offered = cards.groupby("request_id").restaurant_id.transform(",".join)
    cards = cards.assign(
        experiment="e", arm=cards.user_id.str[-1].lt("5").map({True: "a", False: "b"}), source="popular"
    )
    cards.loc[cards.position == 2, ["source", "propensity"]] = "random", 1 / 3
    cards["affinity"] = cards.position.map({1: 2.5, 2: 0.7})
    cards["candidates"] = offered.where(cards.position == 2)
    scraper = cards[:1].assign(
        user_id="scraper", shown_at=pd.Timestamp(f"{day} 08:00Z").tz_convert(cards.shown_at.dt.tz)
    )
    cards = pd.concat([cards, *(scraper.assign(request_id=f"s{n}") for n in range(70))])
    cards = pd.concat([cards, cards[:1].assign(request_id="home", shelf="popular")])
    taps = cards[::40].rename(columns={"shown_at": "acted_at"})[["user_id", "acted_at", "restaurant_id"]]
    tables["actions"] = pd.concat([tables["actions"], taps.assign(kind="open")])
    orders = orders.assign(ordered_at=orders.ordered_at.dt.tz_convert(TIMEZONE).dt.tz_localize(None))
    copies = orders[:9].assign(status="cancelled"), orders[:9].assign(order_id="guest", user_id=None)
    is_quiet = orders.groupby("restaurant_id").order_id.transform("size") < 4
    last = orders[is_quiet & (orders.ordered_at.dt.date == day)][:1].assign(status="cancelled", request_id=None)
    burst = [last.assign(order_id=f"burst{n}", user_id=f"burst{n}") for n in range(16)]
    tables |= {"orders": pd.concat([orders, *copies, *burst]), "impressions": pd.concat([cards, cards[:9]])}
    # Too few ids in another letter case to be refused, and a restaurant with a row for each dish.
    tables["orders"] = pd.concat([tables["orders"], orders[:1].assign(order_id="loud", user_id="LOUD")])
    tables["users"] = pd.concat([tables["users"], tables["users"][:1].assign(user_id="loud", diet=None)])
    tables["orders"] = pd.concat([tables["orders"], orders[:1].assign(order_id="uuid", user_id="AB" * 16)])
    tables["users"] = pd.concat([tables["users"], tables["users"][:1].assign(user_id="ab" * 16, diet="veg")])
    tables["orders"] = pd.concat([tables["orders"], orders[:1].assign(order_id="lost", restaurant_id="nowhere")])
    tables["restaurants"] = pd.concat([tables["restaurants"], tables["restaurants"][:1].assign(menu_text="Tea")])
    is_closed = tables["restaurants"].restaurant_id == orders.restaurant_id.iloc[-1]
    tables["restaurants"]["closed_at"] = is_closed.map({True: str(LAUNCH - timedelta(2)), False: None})
    place, since = tables["restaurants"].restaurant_id.iloc[1], LAUNCH + timedelta(1)
    tables |= {
        "menu_items": pd.DataFrame({"restaurant_id": place, "name": ["Dosa", "Idli"], "price": [90, 60]}),
        "closures": pd.DataFrame({"restaurant_id": [place], "from": str(since), "until": str(since + timedelta(2))}),
        "identities": pd.DataFrame({"anonymous_id": ["burst15"], "user_id": "signed-in"}),
    }
    write_tables(tables | {"starter_lists": pd.DataFrame(STARTER_LISTS)}, folder)
    experiment = f"[experiments.e]\nfirst_day = {LAUNCH}\narms.a = {{}}\narms.b = {{}}"
    settings = "[popularity]\nmin_people = 2\ndaily_view_cap = 30\n[models]\nembeddings = true"
    (folder / "firstbite.toml").write_text(f"{settings}\n{experiment}")
    return open_input(folder, None)


def test_every_sql_file_and_query_gives_equal_rows_on_both_engines(tmp_path):
    from twin_engine import TwinEngine

    day = LAUNCH + timedelta(4)
    source, settings = write_input(tmp_path / "input", day)
    with (
        TwinEngine(day, settings) as engine,
        open_context(source, Folder(tmp_path / "store"), day, settings, RunOptions()) as context,
    ):
        run = Run(replace(context, start_engine=lambda: engine), given=[Promotion()])
        run.get(Reports)
        clean = run.get(CleanTables)
        logs = training_logs(run.context, clean, Verdicts(failed_checks={("Pune", LAUNCH, "orders.drop")}))
        assert run.context.record.exit_code == 0
        engine.build("gates/still_trading")
        assert Habits.of(engine).has_views
        past = Snapshot("Pune", LAUNCH - timedelta(9), LAUNCH, hidden=tuple(clean.catalogues["Pune"].ids[:9]))
        assert logs.days()
        assert list(logs.replay([Window(past, day, 50, 0)]))
        logs.load_impressions(past.first_day)
        assert check_log(engine, clean.cities, settings.experiments)
        assert analyse(engine, "e", settings.experiments["e"], clean.cities, day).users
        engine.build("experiments/replay_events", "experiments/replay_counts", "experiments/daily_customers")
        engine.view("log_index", "SELECT * FROM index_of_orders")
        engine.build("plan/exported_days")
        engine.register("restaurant_clocks", engine.fetch("SELECT * FROM restaurant_clocks LIMIT 0"))
        engine.build("plan/moved_file_splits")
        engine.view("log_index", "SELECT kind, day, 0::BIGINT AS id_hash FROM index_of_orders")
        engine.build("plan/linked_days")
        engine.register("users", engine.fetch("SELECT * FROM users LIMIT 0"))
        assert count_losses(engine, run.context.store, clean.cities, meant=())
        engine.build("release/release_profiles")
    assert engine.differences == []
    built = {name for name, rows in engine.rows_built.items() if rows}
    files = {path.relative_to(SQL).with_suffix("").as_posix() for path in SQL.glob("*/*.sql")}
    assert built == files - {"index/file_split"}  # DuckDB runs that one in each worker, under either engine.


@pytest.mark.parametrize("task_rows", [0, 1_000_000], ids=["shuffled", "a task for each run of days"])
def test_a_night_on_spark_publishes_what_duckdb_does(live, monkeypatch, task_rows):
    monkeypatch.setattr("firstbite.engines.split.TASK_ROWS", task_rows)
    for n, order in enumerate(live["orders"][::5]):
        live.view(order["restaurant_id"], order["ordered_at"], order["user_id"], 1 + n % 3, affinity=1 + n % 2)
    live.publish()
    expected = lists(live)
    live.store = live.store.with_name("from-spark")
    live.publish("--engine", "spark")
    assert lists(live) == expected


def lists(shop):
    """A release's ready-made and per-user lists."""
    return (shop.release_folder() / "lists.json").read_text(), personal_rows(shop, "user_lists")


@pytest.mark.system
def test_a_standalone_cluster_of_two_workers_publishes_from_s3_what_duckdb_does(tmp_path, bucket):
    shop = Shop(tmp_path, ("Puri", "Cuttack"))
    shop.settings = "[training]\nmax_examples = 1000"
    shop.order("Puri-1", "20 March 2027 1:15 PM", " untidy ")
    shop.publish()
    seed(bucket.removeprefix("s3://"), tmp_path)
    expected, shop.store = lists(shop), tmp_path / "from-spark"
    with spark_cluster(tmp_path, workers=2) as (master, page):

        def state():
            with urllib.request.urlopen(page) as reply:
                return json.load(reply)

        wait_until(lambda: state()["aliveworkers"] == 2)
        where = "--input", f"{bucket}/input", "--store", shop.store, "--engine", "spark", "--spark-master", master
        env = os.environ | {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_SUBMIT_ARGS": f"--conf spark.ui.enabled=false {SMALL_DATA}",
        }
        subprocess.run([sys.executable, "-m", "firstbite", "run", *where, "--date", str(DAY)], env=env, check=True)
        assert len(list(tmp_path.glob("worker-*/app-*/*/stderr"))) == 2
    assert lists(shop) == expected
    assert len(shop.stored("orders")) == len(shop["orders"])


@pytest.mark.system
def test_the_steps_run_on_spark_and_a_workers_refusal_keeps_its_message(live):
    expected = lists(live)
    live.store = live.store.with_name("from-spark")
    where = "--input", live.input, "--store", live.store, "--date", DAY, "--engine", "spark"
    for step in ("ingest", "validate", "popularity", "explore", "gate", "publish", "report"):
        result = cli("step", step, "--run", "one", "--city", "Puri", *where)
        assert result.code == 0, result.err
    assert lists(live) == expected

    live["orders"][5]["order_id"] = "9.91E+15"
    result = live.run("--engine", "spark")
    assert (result.code, "row 7: order_id looks like 9.91E+15" in result.err) == (3, True), result.err


def run_apart(shop, *options, settings="", **env):
    """A process has one JVM, so other settings need a process of their own."""
    command = [sys.executable, "-m", "firstbite", "run", "--input", shop.input, "--store", shop.store, "--date", DAY]
    env = os.environ | {"PYSPARK_SUBMIT_ARGS": f"{settings} {SMALL_DATA}", "SPARK_LOCAL_IP": "127.0.0.1"} | env
    options = "--engine", "spark", *options
    return subprocess.Popen([*map(str, command), *options], env=env, stderr=subprocess.PIPE, text=True, process_group=0)


@pytest.mark.parametrize("version", [None, "1.8.0_402", "11.0.22"])
def test_a_missing_or_old_java_is_not_taken_for_late_input(shop, tmp_path, monkeypatch, version):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    if version:
        (java := tmp_path / "bin/java").parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2")
        java.chmod(0o755)
    result = shop.run("--engine", "spark")
    assert (result.code, "needs Java 17" in result.err) == (2, True), result.err
    assert "is not like local" in shop.run("--engine", "spark", "--spark-master", "host:7077").err


@pytest.mark.system
def test_no_checkpoint_outlives_its_engine_and_forget_deletes_a_killed_runs(live, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    settings = f"--conf 'spark.checkpoint.dir={tmp_path}/check points' --conf spark.firstbite.taskRows=0"
    live.order("Puri-0", f"{DAY} 13:00", "late")  # Spark gets only the days that the lake lacks.
    live.write()

    def left():
        return [path for top in (temporary, tmp_path / "check points") for path in top.rglob("*") if path.is_file()]

    with run_apart(live, settings=settings, TMPDIR=str(temporary)) as killed:
        wait_until(lambda: list(tmp_path.glob("check points/**/part-*")), 300)
        os.killpg(killed.pid, signal.SIGKILL)
    assert list(temporary.glob("*/files/blockmgr-*"))
    assert cli("forget", "--store", live.store, "--user", "someone").code == 0
    assert left() == []

    with run_apart(live, "--city", "Nowhere", settings=settings, TMPDIR=str(temporary)) as ended:
        assert "has no 'Nowhere'" in ended.communicate()[1]
    assert left() == []


@pytest.mark.system
def test_a_cluster_with_no_workers_says_so_and_ends(shop, tmp_path):
    settings = "--conf spark.ui.enabled=false --conf spark.firstbite.executorWaitSeconds=12"
    with (
        spark_cluster(tmp_path, workers=0) as (master, _),
        run_apart(shop.write(), "--spark-master", master, settings=settings) as process,
    ):
        said = process.communicate()[1]
    assert (process.returncode, "Waiting for a free worker" in said, "No worker of" in said) == (4, True, True), said


@pytest.mark.system
def test_a_job_waits_its_turn_on_a_busy_cluster(tmp_path):
    job = """
import sys
from datetime import date
from firstbite.config import Settings
from firstbite.engines.spark import SparkEngine
print(SparkEngine(date.today(), Settings(), sys.argv[1]).map(abs, [-1]), flush=True)
sys.stdin.read()
"""

    def start(master, seconds):
        settings = f"--conf spark.ui.enabled=false --conf spark.firstbite.executorWaitSeconds={seconds} {SMALL_DATA}"
        env = os.environ | {"PYSPARK_SUBMIT_ARGS": settings, "SPARK_LOCAL_IP": "127.0.0.1"}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", job, master], env=env, text=True, **pipes)

    with spark_cluster(tmp_path, workers=1) as (master, _), start(master, 120) as first:
        assert first.stdout.readline() == "[1]\n"
        with start(master, 25) as second:
            assert any("Waiting for a free worker" in line for line in second.stderr)
            time.sleep(20)  # Past its limit.
            first.communicate()
            assert second.communicate()[0] == "[1]\n"
