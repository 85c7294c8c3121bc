"""The same SQL on real Spark."""

import json
import os
import subprocess
import sys
import urllib.request
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from firstbite import runner
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS, STARTER_LISTS
from seed import seed
from servers import require, spark_cluster, wait_until
from shop import DAY, Shop, cli

SQL = Path(__file__).parents[1] / "sql"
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


def test_every_sql_file_and_query_gives_equal_rows_on_both_engines(tmp_path, monkeypatch):
    from twin_engine import TwinEngine

    day = LAUNCH + timedelta(4)
    tables = simulate_tables([OLDER_TOWNS[0], NEW_TOWN], LAUNCH - timedelta(9), day + timedelta(1), scale=0.15)
    tables["starter_lists"] = pd.DataFrame(STARTER_LISTS)
    orders, cards = tables["orders"], tables["impressions"]
    # What a simulated export never has: copies, guests, times with no offset, a scraper and an experiment.
    tables["orders"] = pd.concat(
        [orders, orders[:9].assign(status="cancelled"), orders[:9].assign(order_id="guest", user_id=None)]
    )
    cards = cards[cards.position <= 4].assign(
        experiment="e", arm=lambda rows: rows.user_id.str[-1].lt("5").map({True: "a", False: "b"})
    )
    write_tables(tables | {"impressions": pd.concat([cards, cards[:9]])}, tmp_path / "input")
    (tmp_path / "input" / "firstbite.toml").write_text(
        "[training]\nmin_examples = 50\nmax_examples = 200\n[popularity]\nmin_people = 2"
    )
    engines = []

    def start_twin(day, settings, _):
        engines.append(TwinEngine(day, settings))
        return engines[-1]

    monkeypatch.setattr(runner, "start_engine", start_twin)
    result = cli("run", "--input", tmp_path / "input", "--store", tmp_path / "store", "--date", day)
    assert result.code == 0, result.err
    assert [difference for engine in engines for difference in engine.differences] == []
    built = {name for engine in engines for name, rows in engine.rows_built.items() if rows}
    assert built == {path.relative_to(SQL).with_suffix("").as_posix() for path in SQL.glob("*/*.sql")}


def lists(shop):
    """A release's ready-made and per-user lists."""
    personal = shop.release_folder(prefix="personal") / "user_lists.parquet"
    return (shop.release_folder() / "lists.json").read_text(), pd.read_parquet(personal).to_json()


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
