"""Times the client, and the command line's start beside importing pandas.

    uv run python benchmarks/speed.py FOLDER

It builds two trained cities in FOLDER, once: one of 420 restaurants and one of 20,000.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from marketplace import LAST_DAY, Marketplace
from scale import client_load
from uv import find_uv_bin

from firstbite import Client

CITY = "City 0"


def build(folder: Path, restaurants: int) -> Path:
    """The large city gets the small one's model, so that only the catalogue differs."""
    store = folder / f"store-{restaurants}"
    if not store.exists():
        for part in () if restaurants == 420 else ("public/models", "public/model-log"):
            shutil.copytree(folder / "store-420" / part, store / part)
        source = Marketplace(40_000, 45, 1, restaurants, has_huge_city=False).write(folder / f"input-{restaurants}")
        where = "--input", source, "--store", store, "--date", str(LAST_DAY)
        subprocess.run([sys.executable, "-m", "firstbite", "run", *where], check=True, capture_output=True)
    return store


def feeds(store: Path) -> None:
    client = Client(store)
    release = client.release(CITY)
    trees = release.model.model.ranker.file.trees or ""
    print(
        f"{len(release.market.catalogue):,} restaurants, {trees.count('Tree=')} trees. It loads in {client_load(store)}"
    )
    kinds = {
        "a new user": lambda n: {},
        "a new user with taps": lambda n: {"recent_opens": ["r0-1", "r0-2"], "recent_searches": ["biryani"]},
        "a user with orders": lambda n: {"user_id": f"u{n}"},
    }
    for kind, fields in kinds.items():
        times = []
        for n in range(1000):
            request = {"request_id": str(n), "city": CITY, "at": f"{LAST_DAY}T{8 + n % 14:02d}:30:00"}
            request |= {"area": f"Area {n % 12}", **fields(n)}
            started = time.perf_counter()
            client.feed(request)
            times.append(1000 * (time.perf_counter() - started))
        print(f"  One feed for {kind}: median {np.median(times):.2f} ms, p99 {np.percentile(times, 99):.2f} ms")


def start_up(store: Path) -> None:
    no_limits = "--max-release-hours", "1e9", "--max-model-days", "99999"
    commands = {
        "import pandas": ["-c", "import pandas"],
        "--help": ["-m", "firstbite", "--help"],
        "status": ["-m", "firstbite", "status", "--store", store, *no_limits],
        "import lightgbm": ["-c", "import lightgbm"],
        "import the client": ["-c", "import firstbite.client"],
    }
    for name, arguments in commands.items():
        times = []
        for _ in range(5):
            started = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        print(f"{name}: {np.median(times):.2f} s")


if __name__ == "__main__":
    small, large = (build(Path(sys.argv[1]), restaurants) for restaurants in (420, 20_000))
    feeds(small)
    feeds(large)
    start_up(small)
    orders = Path(sys.argv[1], "orders.csv")
    pd.read_parquet(Path(sys.argv[1], "input-420", "orders")).to_csv(orders)
    subprocess.run([find_uv_bin(), "run", "--quiet", Path(__file__).with_name("lightfm_peer.py"), orders], check=True)
