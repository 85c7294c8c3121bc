"""Writes the personal tables of tonight's releases. The engine's workers do it, and only the files' names come back."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from firstbite.assemble.draft import Draft
from firstbite.assemble.user_lists import write_user_lists
from firstbite.engines import Engine
from firstbite.features.user_store import USER_TABLES
from firstbite.store.files import Files
from firstbite.store.formats import FileRef, UserBuckets
from firstbite.store.parquet import to_parquet
from firstbite.store.user_buckets import write_bucket

USERS_A_BUCKET = 1_000  # Fewer make a night write more files. More make a client slower to load one.
_PROFILES = -1  # The snapshot that sql/release/user_buckets.sql files them under.
_ROWS = """
    SELECT b.bucket, b.buckets, b.snapshot AS owner, t.* FROM {table} AS t
    INNER JOIN user_buckets AS b ON t.user_id = b.user_id AND b.snapshot = {snapshot}
"""


def write_personal_tables(engine: Engine, files: Files, drafts: Sequence[Draft]) -> list[UserBuckets]:
    """Returns each draft's files. The engine must hold `askers`, their people tables and `release_profiles`."""
    engine.put("bucket_size", {"users": int}, [(USERS_A_BUCKET,)])
    engine.build("release/listed_users", "release/user_buckets")
    counts = {
        row["snapshot"]: row["buckets"] for row in engine.rows("SELECT DISTINCT snapshot, buckets FROM user_buckets")
    }

    def write(table: str, query: str) -> dict[tuple[int, int], FileRef]:
        return dict(engine.map_groups(partial(_write, files, table), query, ["bucket", "owner"]))

    def in_order(written: dict[tuple[int, int], FileRef], snapshot: int) -> list[FileRef | None]:
        return [written.get((snapshot, bucket)) for bucket in range(counts.get(snapshot, 1))]

    profiles = in_order(write("profiles", _ROWS.format(table="release_profiles", snapshot=_PROFILES)), _PROFILES)
    people = {table: write(table, _ROWS.format(table=table, snapshot="t.snapshot")) for table in USER_TABLES}
    tables = [{table: in_order(people[table], draft.snapshot) for table in USER_TABLES} for draft in drafts]
    lists = write_user_lists(engine, files, drafts, tables)
    return [
        UserBuckets(tables={"profiles": profiles, **activity, "user_lists": in_order(lists, draft.snapshot)})
        for draft, activity in zip(drafts, tables, strict=True)
    ]


def _write(files: Files, table: str, rows: pa.Table) -> tuple[tuple[int, int], FileRef]:
    bucket, count, snapshot = (rows[name][0].as_py() for name in ("bucket", "buckets", "owner"))
    rows = rows.drop_columns([name for name in rows.column_names if name in ("bucket", "buckets", "owner", "snapshot")])
    # The engines differ in the width of their integers, and a release's id must not.
    types = {field.name: pa.int64() if pa.types.is_integer(field.type) else field.type for field in rows.schema}
    rows = rows.cast(pa.schema(types))
    # The leading columns of each table are its key, and put a user's newest rows first.
    data = to_parquet(rows.sort_by([(name, "ascending") for name in rows.column_names[:3]]))
    return (snapshot, bucket), write_bucket(files, table, bucket, count, data)
