"""Times one feed through the client, and the command line's start beside importing pandas.

    uv run python benchmarks/speed.py STORE

STORE is the one that `firstbite demo` leaves: Bhubaneswar has 420 restaurants.
"""

import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq

from firstbite import Client
from firstbite.simulate.story import NEW_TOWN


def feeds(store: str) -> None:
    client, started = Client(store), time.perf_counter()
    manifest = client.release(NEW_TOWN.name).manifest
    print(f"Load and verify a release: {time.perf_counter() - started:.2f} s")
    users = pq.read_table(f"{store}/{manifest.files['histories.parquet'].path}")["user_id"].to_pylist()
    kinds = {
        "a new user": lambda n: {},
        "a new user with taps": lambda n: {"recent_opens": ["bhu-r001", "bhu-r002"], "recent_searches": ["biryani"]},
        "a user with orders": lambda n: {"user_id": users[n % len(users)]},
    }
    for kind, fields in kinds.items():
        times = []
        for n in range(2000):
            request = {"request_id": str(n), "city": NEW_TOWN.name, "at": f"{manifest.date}T{8 + n % 14:02d}:30:00"}
            request |= {"area": NEW_TOWN.areas[n % len(NEW_TOWN.areas)], **fields(n)}
            started = time.perf_counter()
            client.feed(request)
            times.append(1000 * (time.perf_counter() - started))
        print(f"One feed for {kind}: median {np.median(times):.2f} ms, p99 {np.percentile(times, 99):.2f} ms")


def start_up(store: str) -> None:
    commands = {
        "import pandas": ["-c", "import pandas"],
        "--help": ["-m", "firstbite", "--help"],
        "status": ["-m", "firstbite", "status", "--store", store],
    }
    for name, arguments in commands.items():
        times = []
        for _ in range(7):
            started = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        print(f"{name}: {np.median(times):.2f} s")


if __name__ == "__main__":
    feeds(sys.argv[1])
    start_up(sys.argv[1])
