"""Loads `firstbite serve` from this process, with a release swap and a block on the way, and then LightFM likewise.

    uv run python benchmarks/serve_load.py FOLDER [--seconds 15] [--workers 2] [--restaurants 420 20000]

It builds speed.py's cities in FOLDER, once. Each connection sends its next request as soon as it has an answer, and
every request is from a user with orders, since LightFM can rank for no other kind.
"""

import argparse
import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import uvloop
from marketplace import LAST_DAY
from speed import CITY, build
from uv import find_uv_bin

from firstbite.store.city_log import CityLog
from firstbite.store.folder import Folder

CONNECTIONS_A_WORKER = 4
WARM_UP_SECONDS = 2
REQUESTS_A_CONNECTION = 200  # Connections are then made anew, or one worker might keep most of them throughout.


@dataclass
class Answer:
    sent: float
    seconds: float
    status: int  # 0 where the connection failed.
    body: bytes


@dataclass
class Changes:
    """What is done to the store under load, and when."""

    log: CityLog
    restaurant: str = ""
    times: dict[str, float] = field(default_factory=dict)

    async def make(self, answers: list[Answer], seconds: float) -> None:
        await asyncio.sleep(WARM_UP_SECONDS + seconds / 4)
        await asyncio.to_thread(self.log.rollback)
        self.times["swap"] = time.monotonic()
        await asyncio.sleep(seconds / 3)
        cards = [item["restaurant_id"] for answer in answers[-200:] for item in json.loads(answer.body)["items"]]
        self.restaurant = max(set(cards), key=cards.count)
        await asyncio.to_thread(self.log.block, self.restaurant)
        self.times["block"] = time.monotonic()

    def describe(self, answers: list[Answer]) -> str:
        live = self.log.current().live.release_id.encode()
        stale = {
            "swap": [answer.sent for answer in answers if live not in answer.body],
            "block": [answer.sent for answer in answers if f'"{self.restaurant}"'.encode() in answer.body],
        }
        swap, block = (max(0, max(stale[change]) - self.times[change]) for change in stale)
        return f"The swap took hold in {swap:.2f} s, and the block in {block:.2f} s."


def prepare(folder: Path, restaurants: int) -> tuple[Path, Path]:
    """A store with two releases to swap between, and the peer's orders."""
    store, source = build(folder, restaurants), folder / f"input-{restaurants}"
    if len(CityLog(Folder(store), CITY).current().releases) < 2:
        (settings := folder / "second.toml").write_text("[exploration]\nsteady_share = 0.06\n")
        where = "--input", source, "--store", store, "--date", str(LAST_DAY), "--config", settings
        subprocess.run([sys.executable, "-m", "firstbite", "run", *where], check=True, capture_output=True)
    orders = pd.read_parquet(source / "orders", columns=["user_id", "restaurant_id"])
    # LightFM knows only what was ordered, so one made-up user orders from everywhere. Both then rank the whole city.
    everywhere = pd.read_parquet(source / "restaurants.parquet", columns=["restaurant_id"]).assign(user_id="all")
    table = pd.concat([orders, everywhere]).rename(columns={"restaurant_id": "item_id"})
    table.to_csv(path := folder / f"orders-{restaurants}.csv", index=False)
    return store, path


def bodies(orders: Path) -> Iterator[bytes]:
    users = pd.read_csv(orders).query("user_id != 'all'").user_id.sample(5000, random_state=0).tolist()
    for n in count():
        user, at = users[n % len(users)], f"{LAST_DAY}T{8 + n % 14:02d}:30:00"
        yield json.dumps({"request_id": str(n), "city": CITY, "at": at, "user_id": user}).encode()


async def call(port: int, requests: Iterator[bytes], until: float, answers: list[Answer]) -> None:
    """Plain sockets, since an HTTP library would take as much of the machine as the server does."""
    head = b"POST /v1/feed?top=10 HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "
    while (sent := time.monotonic()) < until:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            for _ in range(REQUESTS_A_CONNECTION):
                if (sent := time.monotonic()) >= until:
                    break
                writer.write(b"%b%d\r\n\r\n%b" % (head, len(body := next(requests)), body))
                headers = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(headers.partition(b"content-length: ")[2].partition(b"\r")[0]))
                answers.append(Answer(sent, time.monotonic() - sent, int(headers[9:12]), body))
            writer.close()
        except OSError, asyncio.IncompleteReadError:
            answers.append(Answer(sent, time.monotonic() - sent, 0, b""))


async def load(port: int, orders: Path, workers: int, seconds: float, changes: Changes | None) -> list[Answer]:
    """The answers after the warm-up, and any failure during it."""
    answers, requests = [], bodies(orders)
    next(requests)  # This reads the users, ahead of the clock.
    start = time.monotonic() + WARM_UP_SECONDS
    callers = [call(port, requests, start + seconds, answers) for _ in range(CONNECTIONS_A_WORKER * workers)]
    await asyncio.gather(*callers, *([changes.make(answers, seconds)] if changes else []))
    return [answer for answer in answers if answer.sent >= start or answer.status != 200]


@contextmanager
def running(command: list, ready_lines: int) -> Iterator[psutil.Process]:
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "FIRSTBITE_SERVE_TOKEN": ""}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=env) as server:
        try:
            assert all(server.stdout.readline() for _ in range(ready_lines)), "The server did not start."
            time.sleep(0.5)  # The peer's lone worker opens its port just after it says that it is ready.
            yield psutil.Process(server.pid)
        finally:
            server.terminate()


def report(name: str, server: psutil.Process, answers: list[Answer], seconds: float) -> float:
    """Returns the requests a second."""
    family = server.children(recursive=True)
    workers = [child for child in family if "spawn_main" in str(child.cmdline())] or family
    memory = " and ".join(f"{worker.memory_info().rss / 1e6:.0f} MB" for worker in workers)
    median, slow = np.percentile([1000 * answer.seconds for answer in answers], [50, 99])
    rate, errors = len(answers) / seconds, sum(answer.status != 200 for answer in answers)
    print(f"  {name}: {rate:,.0f} a second, median {median:.1f} ms, p99 {slow:.1f} ms, {errors} errors, {memory}")
    return rate


def compare(store: Path, orders: Path, workers: int, seconds: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as copy:  # The swap and the block are made to a copy.
        for prefix in "public", "personal":
            shutil.copytree(store / prefix, Path(copy, prefix))
        changes = Changes(CityLog(Folder(copy), CITY))
        command = [sys.executable, "-m", "firstbite", "serve", "--store", copy, "--port", port, "--workers", workers]
        with running(command, 1) as server:
            answers = uvloop.run(load(port, orders, workers, seconds, changes))
            ours = report("firstbite", server, answers, seconds)
        print(f"    {changes.describe(answers)}")
    command = [find_uv_bin(), "run", "--quiet", Path(__file__).with_name("lightfm_server.py"), orders, port, workers]
    with running(command, workers) as server:
        theirs = report("LightFM", server, uvloop.run(load(port, orders, workers, seconds, None)), seconds)
    print(f"  Ratio: {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--restaurants", type=int, nargs="+", default=[420, 20_000])
    options = parser.parse_args()
    build(options.folder, 420)  # Every size gets its model.
    for size in options.restaurants:
        prepared = prepare(options.folder, size)
        print(f"{size:,} restaurants, {options.workers} worker(s):", flush=True)
        compare(*prepared, options.workers, options.seconds)
