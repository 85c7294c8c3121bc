"""Publishes one made-up city with many customers, and measures a client's memory and its feeds, cached and not.

uv run python benchmarks/million_customers.py FOLDER [CUSTOMERS]
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

DAY, DAYS, RESTAURANTS, ORDERS_EACH = "2027-03-20", 60, 420, 4
_FEEDS = 5_000


def write_input(folder: Path, customers: int) -> None:
    import duckdb  # Only here, so that it is not in the memory that is measured.

    queries = {
        "cities": "SELECT 'City' AS city, 'Asia/Kolkata' AS timezone, DATE '2026-01-05' AS launch_date",
        "restaurants": f"""
            SELECT 'r' || n AS restaurant_id, 'City' AS city, 'Area ' || n % 12 AS area, 'Food ' || n % 7 AS cuisines,
                ['veg', 'mixed', 'non_veg'][1 + n % 5 % 3] AS diet, 20 + n % 12 * 0.01 AS lat, 85 + n / 1e4 AS lon
            FROM range({RESTAURANTS}) AS t(n)""",
        "users": f"""
            SELECT 'customer-' || n AS user_id, 'City' AS city, 'Area ' || n % 12 AS area,
                if(n % 5 = 0, 'veg', 'non_veg') AS diet
            FROM range({customers}) AS t(n)""",
        "orders": f"""
            SELECT 'o' || n || '-' || k AS order_id, 'customer-' || n AS user_id, 'Area ' || n % 12 AS area,
                'r' || (n % 12 + 12 * least(hash(n, k % 3) % 35, hash(n) % 35)::INT) AS restaurant_id,
                20 + n % 12 * 0.01 AS lat, 85 + n % 41 / 1e3 AS lon,
                TIMESTAMP '{DAY} 11:00' - to_days((hash(n, k) % {DAYS})::INT) + to_minutes((hash(k, n) % 660)::INT)
                    AS ordered_at
            FROM range({customers}) AS t(n), range({ORDERS_EACH}) AS s(k)""",
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, query in queries.items():
        duckdb.sql(query).write_parquet(str(folder / f"{name}.parquet"))


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure(store: Path, customers: int, cache_mb: float) -> None:
    from firstbite import Client

    started = time.perf_counter()
    (client := Client(store, cache_mb=cache_mb)).refresh()
    print(f"cache_mb={cache_mb:g}: it loads in {time.perf_counter() - started:.2f} s, into {peak_megabytes():.0f} MB")
    times = []
    for n, user in enumerate(np.random.default_rng(0).integers(customers, size=_FEEDS if cache_mb else _FEEDS // 10)):
        request = {"request_id": str(n), "city": "City", "at": f"{DAY}T20:00:00", "user_id": f"customer-{user}"}
        started = time.perf_counter()
        assert client.feed(request)["items"][0]["source"] == "personal"
        times.append(1000 * (time.perf_counter() - started))
    median, p99 = np.percentile(times[-1000:], [50, 99])
    print(f"  After {len(times):,} feeds: {peak_megabytes():.0f} MB; median {median:.2f} ms, p99 {p99:.2f} ms")


if __name__ == "__main__":
    folder, customers = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    if sys.argv[3:]:
        measure(folder / "store", customers, float(sys.argv[3]))
    else:
        if not (folder / "store/public/log").exists():
            write_input(folder / "input", customers)
            where = "--input", folder / "input", "--store", folder / "store", "--date", DAY
            subprocess.run([sys.executable, "-m", "firstbite", "run", *where], check=True)
        for cache_mb in "150", "0":  # With no cache, every feed loads its user's buckets.
            subprocess.run([sys.executable, __file__, folder, str(customers), cache_mb], check=True)
