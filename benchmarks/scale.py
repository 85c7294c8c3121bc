"""Times whole commands on made-up marketplaces, each beside what it is to be compared with.

    uv run python benchmarks/scale.py FOLDER [NAME ...]

FOLDER keeps the inputs between calls. The names are those of the functions in BENCHMARKS; the default is all of them.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib.resources import files
from pathlib import Path

import duckdb
import psutil
from marketplace import LAST_DAY, Marketplace

EVE = LAST_DAY - timedelta(1)
USUAL, TENTH, SMALL = Marketplace(900_000), Marketplace(200_000), Marketplace(20_000, cities=2)
_LOAD = """
import sys, time, lightgbm, psutil, firstbite.client
started = time.perf_counter()
client = firstbite.Client(sys.argv[1])
client.refresh()
print(f"{time.perf_counter() - started:.2f} s, and holds {psutil.Process().memory_info().rss >> 20} MB")
"""
_TASKS_SPAN = """
SELECT 86400 * (julianday(max(end_date)) - julianday(min(start_date))) FROM task_instance WHERE dag_id = ?
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def cost(title: str, *arguments: object, may_refuse: bool = False) -> Cost:
    """The memory is the peak of the process and all its children together, looked at five times a second."""
    with Path("log.txt").open("a") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
                process.wait(0.2)
    if process.returncode and not (may_refuse and process.returncode == 3):
        raise SystemExit(f"{title} failed. See {Path('log.txt').absolute()}.")
    found = Cost(time.perf_counter() - started, peak / 2**30)
    if title:
        print(f"{title}: {found}", flush=True)
    return found


def client_load(store: Path) -> str:
    """Of every city, in a fresh process. The time leaves out the imports."""
    return subprocess.check_output([sys.executable, "-c", _LOAD, store], text=True).strip()


def fresh(name: str) -> Path:
    shutil.rmtree(name, ignore_errors=True)
    return Path(name)


def input_of(market: Marketplace) -> Path:
    folder = market.write(Path("-".join(map(str, vars(market).values()))))
    (folder / "firstbite.toml").write_text("[training]\nmin_examples = 1_000_000_000\n")
    return folder


def run(title: str, source: Path, store: Path, day: object = LAST_DAY, *options: object) -> Cost:
    return cost(title, "-m", "firstbite", "run", "--input", source, "--store", store, "--date", day, *options)


def run_the_eve(title: str, market: Marketplace, store: Path, *options: object) -> Cost:
    """The last day's files have not come yet."""
    for path in (source := input_of(market)).glob(f"*/{LAST_DAY}.*"):
        path.unlink()
    return run(title, source, store, EVE, *options)


def two_nights(name: str, market: Marketplace, *options: object) -> tuple[Cost, Cost]:
    """The second finds one more file in each log."""
    first = run_the_eve(f"First build, {name}", market, store := fresh("store"), *options)
    print_jobs(store)
    later = run("  The next night", input_of(market), store, LAST_DAY, *options)
    print_jobs(store)
    print(f"  {first.seconds / later.seconds:.1f} times faster than the first build")
    return first, later


def print_jobs(store: Path) -> None:
    seconds = json.loads(max(store.glob("private/runs/*/run.json")).read_text())["seconds"]
    print("   ", ", ".join(f"{job} {took:.0f}" for job, took in seconds.items() if took >= 1), flush=True)


def builds() -> None:
    two_nights("9 million impressions", USUAL)


def plain() -> None:
    cost("Plain PySpark", Path(__file__).with_name("plain_spark.py"), input_of(USUAL), fresh("plain"), EVE)


@cache
def _built_until_the_eve(market: Marketplace) -> Path:
    run_the_eve("", market, store := fresh(f"eve-{market.orders}"))
    return store


def _store_on_the_eve(market: Marketplace) -> Path:
    return Path(shutil.copytree(_built_until_the_eve(market), fresh("store")))


def _beside_a_usual_night(title: str, market: Marketplace, store: Path) -> None:
    """One follows the other at once, since a machine's speed drifts."""
    night = run(title, input_of(market), store)
    print_jobs(store)
    usual = run("  A usual night", input_of(USUAL), _store_on_the_eve(USUAL))
    print_jobs(Path("store"))
    print(f"  {night.seconds / usual.seconds:.2f} times as long")


def forget() -> None:
    """A regular customer is forgotten between two nights."""
    store = _store_on_the_eve(USUAL)
    cost("Forget", "-m", "firstbite", "forget", "--store", store, "--user", "u7")
    _beside_a_usual_night("The night after", USUAL, store)


def history() -> None:
    """The same users and the same traffic a day as in `builds`."""
    _built_until_the_eve(USUAL)
    longer = Marketplace(4 * USUAL.orders, 360, orders_a_user=40)
    _beside_a_usual_night("A night with four times the history", longer, _store_on_the_eve(longer))


def ten_times() -> None:
    two_nights("90 million impressions", Marketplace(10 * USUAL.orders))
    print(f"  The client loads them in {client_load(Path('store'))}")


def backfill() -> None:
    source, days = input_of(SMALL), [LAST_DAY - timedelta(back) for back in range(29, -1, -1)]
    where = "--input", source, "--store", fresh("store"), "--city", "City 1"
    together = cost("A 30-day backfill", "-m", "firstbite", "backfill", *where, "--from", days[0], "--to", days[-1])
    store = fresh("store")
    apart = sum(run("", source, store, day, "--city", "City 1").seconds for day in days)
    print(f"30 separate runs: {apart:.1f} s\n  {apart / together.seconds:.1f} times as long")


def cities() -> None:
    # Among a hundred cities of twenty orders a day, one is soon quiet enough to trip a gate.
    quiet = "--override", "orders.drop", "--override", "impressions.drop"
    many, one = (
        two_nights(f"{count} cities", Marketplace(200_000, 90, count, 4_000 // count, False), *quiet)
        for count in (100, 1)
    )
    print("  {:.1f} and {:.1f} times as long".format(*(a.seconds / b.seconds for a, b in zip(many, one, strict=True))))


def csv() -> None:
    two_nights("2 million impressions in CSV", Marketplace(200_000, suffix="csv"))


def spark() -> None:
    two_nights("9 million impressions on local Spark", USUAL, "--engine", "spark")


def training() -> None:
    for market in (TENTH, USUAL):
        two_nights(f"{market.orders:,} orders, with training", market, "--config", _defaults())


def catalogue() -> None:
    """One city of 100,000 restaurants, each with a menu of twelve dishes out of 5,000."""
    source = input_of(Marketplace(40_000, 45, 1, 100_000, has_huge_city=False))
    listed = duckdb.sql(f"SELECT COLUMNS(lambda c: c <> 'menu_text') FROM '{source}/restaurants.parquet'").df()
    dish = "translate((hash(restaurant_id, n) % 5000 * 7919)::TEXT, '0123456789', 'aeikmnorst')"
    menus = duckdb.from_df(listed).select(
        f"*, array_to_string(list_transform(range(12), lambda n: {dish}), ', ') AS menu_text"
    )
    menus.to_parquet(str(source / "restaurants.parquet"))
    run("100,000 restaurants, with training", source, store := fresh("store"), LAST_DAY, "--config", _defaults())
    print_jobs(store)


def commands() -> None:
    source, store = input_of(TENTH), fresh("store")
    for day in (EVE, LAST_DAY):
        run("", source, store, day)
    reading, city = ("--input", source, "--date", LAST_DAY), ("--city", "City 1")
    asked = ({"request_id": n, "city": "City 1", "at": f"{LAST_DAY}T13:00", "user_id": f"u{n}"} for n in range(1000))
    Path("requests.jsonl").write_text("\n".join(map(json.dumps, asked)))
    Path("starter_lists.xlsx").unlink(missing_ok=True)
    tested = "--input", _with_a_test(source), "--date", LAST_DAY
    for words in (
        ("init", fresh("draft"), "--from", source),
        ("check", *reading),
        ("metrics", *reading),
        ("evaluate", *reading, "--config", _defaults()),
        ("experiment", "e", *tested),
        ("replay", *tested),
        ("report", *reading, "--store", store),
        *((name, "--input", source) for name in ("calendar", "plan")),
        ("starter-template", "--input", source, *city),
        ("launch-check", *reading, *city, "--config", _defaults()),
        ("rank", "--store", store, "requests.jsonl"),
        ("status", "--store", store, "--max-release-hours", 1e9),
        *((name, "--store", store, *city) for name in ("preview", "diff", "rollback", "resume")),
        *((name, "--store", store, *city, "--restaurant", "r1-1") for name in ("explain", "block", "unblock")),
        ("forget", "--store", store, "--user", "u7"),
        ("prune", "--store", store),
        ("demo", fresh("demo")),
    ):
        # These three may do all their work and then say no.
        cost(words[0], "-m", "firstbite", *words, may_refuse=words[0] in ("experiment", "replay", "launch-check"))


def _with_a_test(source: Path) -> Path:
    """A copy in which every user has an arm, and each feed's third card is said to be drawn from its ten."""
    copy = Path(shutil.copytree(source, fresh("tested"), ignore=shutil.ignore_patterns("impressions")))
    duckdb.sql(f"""
        COPY (
            SELECT
                * REPLACE (if(position = 3, 'random', source) AS source, if(position = 3, 0.1, 1) AS propensity),
                if(position = 3, string_agg(restaurant_id) OVER (PARTITION BY request_id), NULL) AS candidates,
                'e' AS experiment, if(hash(user_id) % 2 = 0, 'a', 'b') AS arm
            FROM '{source}/impressions/*.parquet'
        ) TO '{copy}/impressions.parquet'
    """)
    arms = "arms.a = {}\narms.b = {}"
    (copy / "firstbite.toml").write_text(f"[experiments.e]\nfirst_day = {LAST_DAY - timedelta(27)}\n{arms}")
    return copy


def _defaults() -> Path:
    """Settings that let it train, which the inputs' own do not."""
    (path := Path("defaults.toml")).write_text("")
    return path


def dags() -> None:
    """`airflow dags test` runs one task at a time, and each figure includes Airflow's own start."""
    source, store = input_of(TENTH), fresh("store")
    run("", source, store, EVE, "--config", _defaults())
    run(
        "A night from the command line",
        source,
        shutil.copytree(store, fresh("beside")),
        LAST_DAY,
        "--config",
        _defaults(),
    )
    variables = {"INPUT": source, "STORE": store, "CONFIG": _defaults()}
    os.environ.update({f"AIRFLOW_VAR_FIRSTBITE_{name}": str(path.absolute()) for name, path in variables.items()})
    os.environ.update(
        AIRFLOW_VAR_FIRSTBITE_COMMAND=f"{sys.executable} -m firstbite",
        AIRFLOW_HOME=str(fresh("airflow-home").absolute()),
        AIRFLOW__CORE__DAGS_FOLDER=str(files("firstbite.dags")),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
    )
    cost("", "-m", "airflow", "db", "migrate")
    day, city = str(LAST_DAY), "City 1"
    forms = {
        "nightly": {"date": day},
        "weekly": {"date": day},
        "backfill": {"city": city, "from": str(EVE), "to": day, "reason": "timing", "dry_run": False},
        "launch_check": {"city": city, "date": day},
        "housekeeping": {},
    }
    for name, form in forms.items():
        cost(f"firstbite_{name}", "-m", "airflow", "dags", "test", f"firstbite_{name}", "--conf", json.dumps(form))
        with closing(sqlite3.connect("airflow-home/airflow.db")) as airflow:
            (seconds,) = airflow.execute(_TASKS_SPAN, [f"firstbite_{name}"]).fetchone()
        print(f"  {seconds:.1f} s from its first task's start to its last one's end", flush=True)


BENCHMARKS = {
    one.__name__: one
    for one in (
        builds,
        plain,
        forget,
        history,
        ten_times,
        backfill,
        cities,
        csv,
        spark,
        training,
        catalogue,
        commands,
        dags,
    )
}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    for name in sys.argv[2:] or BENCHMARKS:
        BENCHMARKS[name]()
