"""Times the reading of orders from each kind of source, beside the bare library call.

    python benchmarks/sources.py [--rows 10000000] [KIND ...]

Each reading has a process of its own and one thread. "bare" streams the rows with the library, and drops them.
"firstbite" does so with every cell checked and typed. "+ Parquet" also writes them, as a night does for its engine.
A query's rows are always written.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from datetime import date
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import adbc_driver_postgresql.dbapi
import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

from firstbite.config import Input, Settings, TableMapping
from firstbite.engines.duck import DuckEngine
from firstbite.ingest.file_splits import file_splits_of
from firstbite.ingest.files import data_files
from firstbite.ingest.raw import RawInput
from firstbite.ingest.tables import CITIES, ORDERS
from firstbite.ingest.typed import Findings, TypedSplit
from firstbite.ingest.values import Erasures
from firstbite.store.folder import Folder

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from servers import postgres

KINDS = "csv", "csv.gz", "jsonl", "parquet", "delta", "iceberg", "postgres"
DAY = date(2027, 3, 20)
BATCH = 2**18
ORDER_ROWS = """
    SELECT
        'o' || n AS order_id, 'u' || hash(n) % 1000000 AS user_id, 'r' || hash(n, 1) % 3000 AS restaurant_id,
        TIMESTAMP '2027-01-01' + to_seconds(n // 2) AS ordered_at, 'Area ' || hash(n, 2) % 40 AS area,
        round(20 + hash(n, 3) % 9000 / 1e4, 4) AS lat, round(85 + hash(n, 4) % 9000 / 1e4, 4) AS lon,
        if(n % 30 = 0, 'cancelled', 'delivered') AS status
    FROM range({rows}) AS numbers(n)
"""


def write(kind, folder, rows, url):
    (folder / "cities.csv").write_text("city,timezone,launch_date\nPuri,Asia/Kolkata,2027-01-01\n")
    duckdb.sql("SET enable_progress_bar = false")
    orders = duckdb.sql(ORDER_ROWS.format(rows=rows))
    if kind == "delta":
        write_deltalake(folder / "orders", orders.to_arrow_reader(BATCH))
    elif kind == "iceberg":
        (catalog := SqlCatalog("bench", uri="sqlite:///:memory:", warehouse=folder.as_uri())).create_namespace("shop")
        table = orders.to_arrow_table()
        catalog.create_table("shop.orders", table.schema, location=(folder / "orders").as_uri()).append(table)
    elif kind == "postgres":
        with adbc_driver_postgresql.dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("orders", orders.to_arrow_reader(BATCH))
    else:
        duckdb.sql(f"COPY orders TO '{folder}/orders.{kind}'")


def bare_batches(kind, folder, url):
    path = folder / f"orders.{kind}"
    if kind.startswith("csv"):
        yield from pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24))
    elif kind == "jsonl":
        yield from pyarrow.json.open_json(path, pyarrow.json.ReadOptions(use_threads=False, block_size=2**24))
    elif kind == "parquet":
        yield from pq.ParquetFile(path).iter_batches(BATCH, use_threads=False)
    elif kind == "delta":
        yield from DeltaTable(folder / "orders").to_pyarrow_dataset().to_batches(batch_size=BATCH, use_threads=False)
    elif kind == "iceberg":
        newest = max(folder.glob("orders/metadata/*.metadata.json"))
        yield from StaticTable.from_metadata(str(newest)).scan().to_arrow_batch_reader()
    else:
        with adbc_driver_postgresql.dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT * FROM orders")
            yield from cursor.fetch_record_batch()


def bare(kind, folder, url):
    return sum(map(len, bare_batches(kind, folder, url)))


def bare_and_parquet(kind, folder, url):
    rows = 0
    for batch in bare_batches(kind, folder, url):
        pq.write_table(pa.table(batch), pa.BufferOutputStream())
        rows += len(batch)
    return rows


def firstbite(kind, folder, url):
    source, mapping = Folder(folder), TableMapping()
    files = data_files(source, ORDERS, mapping)
    splits = (split for path in files for split in file_splits_of(source, ORDERS, mapping, path, files[path]))
    return sum(len(rows) for split in splits for rows in TypedSplit("", split, Input(), Erasures()).rows(Findings()))


def firstbite_and_parquet(kind, folder, url):
    mapping = {"url": url, "query": "SELECT * FROM orders"} if kind == "postgres" else {}
    settings = Settings.model_validate({"tables": {"orders": mapping}})
    with DuckEngine(DAY, settings) as engine:
        engine.map = lambda work, items: list(map(work, items))
        raw = RawInput(engine, Folder(folder), settings, DAY, [CITIES, ORDERS])
        assert not raw.faults, raw.faults
        chunks = (chunk for file_split in raw.typed(ORDERS) for chunk in file_split.chunks())
        return sum(pq.read_metadata(pa.BufferReader(chunk)).num_rows for chunk in chunks)


def measured(read, *arguments):
    pa.set_cpu_count(1)
    started, cpu = time.perf_counter(), time.process_time()
    rows = read(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return rows, time.perf_counter() - started, time.process_time() - cpu, peak


def in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("kinds", nargs="*", choices=KINDS)
    options = parser.parse_args()
    print("| source | reader | seconds | CPU seconds | times bare | peak MB |\n" + "| --- " * 6 + "|")
    for kind in options.kinds or KINDS:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            url = stack.enter_context(postgres()).replace("+psycopg", "") if kind == "postgres" else None
            in_a_new_process(write, kind, folder, options.rows, url)
            readers = {"bare": bare, "bare + Parquet": bare_and_parquet, "firstbite + Parquet": firstbite_and_parquet}
            readers |= {} if url else {"firstbite": firstbite}
            results = {name: in_a_new_process(measured, read, kind, folder, url) for name, read in readers.items()}
        for name, (rows, seconds, cpu, peak) in results.items():
            assert rows == options.rows, (name, rows)
            ratio = seconds / results["bare"][1]
            print(f"| {kind} | {name} | {seconds:.1f} | {cpu:.1f} | {ratio:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
