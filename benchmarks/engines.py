"""Publishes one input on DuckDB and on local Spark, training on each, and compares the releases.

uv run python benchmarks/engines.py INPUT DATE
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq


def publish(store: Path, engine: str) -> tuple[list[str], list[object], list[object]]:
    where = "--input", sys.argv[1], "--date", sys.argv[2], "--store", store, "--engine", engine
    subprocess.run([sys.executable, "-m", "firstbite", "run", *where], check=True)
    public, personal = (sorted(store.glob(f"{prefix}/releases/*/*")) for prefix in ("public", "personal"))
    lists = (json.loads((folder / "buckets.json").read_bytes())["tables"]["user_lists"] for folder in personal)
    return (
        [folder.name for folder in public],
        [one for folder in public for one in json.loads((folder / "lists.json").read_bytes())["lists"]],
        [one for files in lists for file in files if file for one in pq.read_table(store / file["path"]).to_pylist()],
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        ours, theirs = (publish(Path(scratch, engine), engine) for engine in ("duckdb", "spark"))
    for name, one, other in zip(("release ids", "area lists", "per-user lists"), ours, theirs, strict=True):
        print(f"{sum(a == b for a, b in zip(one, other, strict=True)):,} of {len(one):,} {name} are equal")
