"""Times whole commands on made-up marketplaces, each beside what it is to be compared with.

    uv run python benchmarks/scale.py FOLDER [NAME ...]

FOLDER keeps the inputs between calls. The names are those of the functions in BENCHMARKS; the default is all of them.
"""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from marketplace import LAST_DAY, Marketplace

EVE = LAST_DAY - timedelta(1)
USUAL, TENTH, SMALL = Marketplace(2_000_000), Marketplace(200_000), Marketplace(20_000, cities=2)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def cost(title: str, *arguments: object) -> Cost:
    """The memory is that of the largest single process."""
    with Path("log.txt").open("a") as log:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed. See {Path('log.txt').absolute()}.")
    found = Cost(time.perf_counter() - started, usage.ru_maxrss / 2**20)
    if title:
        print(f"{title}: {found}", flush=True)
    return found


def fresh(name: str) -> Path:
    shutil.rmtree(name, ignore_errors=True)
    return Path(name)


def input_of(market: Marketplace) -> Path:
    folder = market.write(Path("-".join(map(str, vars(market).values()))))
    (folder / "firstbite.toml").write_text("[training]\nmin_examples = 1_000_000_000\n")
    return folder


def run(title: str, source: Path, store: Path, day: object = LAST_DAY, *options: object) -> Cost:
    return cost(title, "-m", "firstbite", "run", "--input", source, "--store", store, "--date", day, *options)


def two_nights(market: Marketplace) -> Cost:
    source, store = input_of(market), fresh("store")
    for path in source.glob(f"*/{LAST_DAY}.*"):
        path.unlink()
    first = run(f"First build, {market.orders:,} orders and ten times the impressions", source, store, EVE)
    later = run("The next night", input_of(market), store)
    print(f"  {first.seconds / later.seconds:.1f} times faster than the first build")
    return first


def builds() -> None:
    small, large = two_nights(TENTH), two_nights(USUAL)
    print(f"  Ten times the data takes {large.seconds / small.seconds:.1f} times as long")


def plain_spark() -> None:
    cost("Plain PySpark", Path(__file__).with_name("plain_spark.py"), input_of(USUAL), fresh("plain"), EVE)


def backfill() -> None:
    source, days = input_of(SMALL), [LAST_DAY - timedelta(back) for back in range(29, -1, -1)]
    where = "--input", source, "--store", fresh("store"), "--city", "City 1"
    together = cost("A 30-day backfill", "-m", "firstbite", "backfill", *where, "--from", days[0], "--to", days[-1])
    store = fresh("store")
    apart = sum(run("", source, store, day, "--city", "City 1").seconds for day in days)
    print(f"30 separate runs: {apart:.1f} s\n  {apart / together.seconds:.1f} times as long")


def cities() -> None:
    many, one = (
        run(
            f"{count} cities, 200,000 orders",
            input_of(Marketplace(200_000, 90, count, 4_000 // count, False)),
            fresh("store"),
        )
        for count in (100, 1)
    )
    print(f"  {many.seconds / one.seconds:.1f} times as long")


def csv() -> None:
    run("First build from CSV, 200,000 orders", input_of(Marketplace(200_000, suffix="csv")), fresh("store"), EVE)


def spark() -> None:
    run("First build on local Spark, 200,000 orders", input_of(TENTH), fresh("store"), EVE, "--engine", "spark")


def training() -> None:
    Path("defaults.toml").write_text("")
    for market in (TENTH, USUAL):
        title = f"First build with training, {market.orders:,} orders"
        run(title, input_of(market), fresh("store"), EVE, "--config", "defaults.toml")


def commands() -> None:
    source, store = input_of(TENTH), fresh("store")
    for day in (EVE, LAST_DAY):
        run("", source, store, day)
    reading, city = ("--input", source, "--date", LAST_DAY), ("--city", "City 1")
    for words in (
        ("check", *reading),
        ("metrics", *reading),
        ("report", *reading, "--store", store),
        ("calendar", "--input", source),
        ("launch-check", *reading, *city),
        ("status", "--store", store, "--max-release-hours", 1e9),
        *((name, "--store", store, *city) for name in ("diff", "rollback", "resume")),
        ("block", "--store", store, *city, "--restaurant", "r1-1"),
        ("forget", "--store", store, "--user", "u7"),
        ("prune", "--store", store),
    ):
        cost(f"{words[0]}, 200,000 orders", "-m", "firstbite", *words)


BENCHMARKS = {one.__name__: one for one in (builds, plain_spark, backfill, cities, csv, spark, training, commands)}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    for name in sys.argv[2:] or BENCHMARKS:
        BENCHMARKS[name]()
