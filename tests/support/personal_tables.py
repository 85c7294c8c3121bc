"""Reads a release's personal tables as docs/personal.md tells a service to."""

import json

import pyarrow.parquet as pq


def bucket_paths(shop, table, city="Puri"):
    index = json.loads((shop.release_folder(city, "personal") / "buckets.json").read_text())
    return [file and shop.store / file["path"] for file in index["tables"][table]]


def personal_rows(shop, table, city="Puri"):
    rows = [row for path in bucket_paths(shop, table, city) if path for row in pq.read_table(path).to_pylist()]
    return sorted(rows, key=lambda row: row["user_id"])
