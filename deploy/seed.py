"""Puts the demo's input and store into a bucket, unless it has input already: `python seed.py BUCKET`."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3

from firstbite.store.locations import open_files


def seed(bucket: str, demo: Path) -> None:
    source, target = open_files(demo), open_files(f"s3://{bucket}")
    for path in (*source.walk("store"), *source.walk("input")):
        target.write(path, source.read(path))


def main(bucket: str) -> None:
    s3 = boto3.client("s3")
    if bucket not in [one["Name"] for one in s3.list_buckets().get("Buckets", [])]:
        s3.create_bucket(Bucket=bucket)
    if not open_files(f"s3://{bucket}").names("input"):
        with TemporaryDirectory() as demo:
            subprocess.run([sys.executable, "-m", "firstbite", "demo", demo], check=True)
            seed(bucket, Path(demo))


if __name__ == "__main__":
    main(sys.argv[1])
