"""The personal tables of a release. Each is cut into buckets by a hash of the user's id, with one file a bucket."""

import hashlib
import re
from collections.abc import Iterable

from firstbite.store.files import Files
from firstbite.store.formats import FileRef, Manifest, UserBuckets, parse

INDEX = "buckets.json"
PERSONAL_TABLES = ("profiles", "histories", "signals", "user_lists")
_NAME = re.compile(r"/(\d+)-of-(\d+)-[0-9a-f]+\.parquet$")


def bucket_of(user_id: str, count: int) -> int:
    """sql/release/user_buckets.sql does the same."""
    return int.from_bytes(hashlib.sha256(user_id.encode()).digest()[:2]) % count


def write_bucket(files: Files, table: str, bucket: int, count: int, data: bytes) -> FileRef:
    """The name comes from the contents, so a worker needs no release id, and releases share what has not changed."""
    path = f"personal/{table}/{bucket}-of-{count}-{hashlib.sha256(data).hexdigest()[:24]}.parquet"
    files.write(path, data)
    return FileRef.of(path, data)


def may_hold(path: str, user_ids: Iterable[str]) -> bool:
    """Returns false for a bucket that none of these users falls in, and true for any other file."""
    name = _NAME.search(path)
    return not name or any(bucket_of(user_id, int(name[2])) == int(name[1]) for user_id in user_ids)


def read_buckets(files: Files, manifest: Manifest) -> UserBuckets:
    if index := manifest.files.get(INDEX):
        return parse(UserBuckets, index.read(files), index.path)
    # An earlier firstbite wrote each table whole, which is one bucket.
    return UserBuckets(tables={table: [manifest.files.get(f"{table}.parquet")] for table in PERSONAL_TABLES})
