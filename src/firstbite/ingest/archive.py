"""Keeps the clean tables in the store as Parquet, by city and local day. Only days that changed are written again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.ingest.load import LATER
from firstbite.ingest.tables import TABLES, Table
from firstbite.store.files import Files, folder_name
from firstbite.store.parquet import to_parquet

FOLDER = "private/tables"
_NO_CITY = "__HIVE_DEFAULT_PARTITION__"
_SUM = b"firstbite.sum"  # In each part's footer: a checksum of its rows, in whatever order.
_MOST_SET_ASIDE = 100_000
# The store gets the views' outcomes along with the impressions.
_IMPRESSIONS = """(
    SELECT i.*, v.outcome FROM impressions AS i
    INNER JOIN views AS v ON i.request_id = v.request_id AND i.restaurant_id = v.restaurant_id
)"""


def archive_tables(engine: Engine, files: Files, cities: Sequence[str], day: date) -> None:
    folders = [(city, f"city={folder_name(city)}") for city in (*cities, _NO_CITY)]
    engine.put("city_folders", {"city": str, "folder": str}, folders)
    for table in TABLES:
        _archive(engine, files, table, [folder for _, folder in folders], day)


def _archive(engine: Engine, files: Files, table: Table, folders: Sequence[str], day: date) -> None:
    root, source = f"{FOLDER}/{table.name}", _IMPRESSIONS if table.name == "impressions" else table.name
    columns = ", ".join(f't."{name}"' for name in engine.columns(source) if name not in ("city", "day"))
    rows = f"{source} AS t INNER JOIN city_folders AS c ON coalesce(t.city, '{_NO_CITY}') = c.city"
    part_day = "t.day" if table.event_time else "DATE '1970-01-01'"
    sums = engine.rows(f"""
        SELECT c.folder, {part_day} AS day, sum({engine.hash_function}({columns})::DECIMAL(38, 0))::TEXT AS row_sum
        FROM {rows} GROUP BY 1, 2
    """)
    new = {f"{root}/{row['folder']}{_day(table, row['day'])}/part.parquet": row for row in sums}
    old = {path: found for folder in folders for path, found in _stored_sums(files, f"{root}/{folder}").items()}

    if changed := [(path, row["row_sum"]) for path, row in new.items() if row["row_sum"] != old.get(path)]:
        numbered = [(number, new[path]["folder"], new[path]["day"]) for number, (path, _) in enumerate(changed)]
        engine.put("changed_parts", {"part": int, "folder": str, "day": date}, numbered)
        query = f"""
            SELECT p.part, {columns} FROM {rows}
            INNER JOIN changed_parts AS p ON c.folder = p.folder AND {part_day} = p.day
        """
        engine.map_groups(partial(_write_part, files, changed), query, ["part"])
    for path in old.keys() - new.keys():
        if not table.event_time or path.split("/")[-2] <= f"day={day}":  # A racing run may have stored a later day.
            files.delete(path)


def _day(table: Table, day: date) -> str:
    return f"/day={day}" if table.event_time else ""


def _write_part(files: Files, parts: Sequence[tuple[str, str]], rows: pa.Table) -> None:
    path, row_sum = parts[rows["part"][0].as_py()]
    part = rows.drop_columns("part").sort_by(rows.column_names[1])  # Rows in order of id take less room.
    files.write(path, to_parquet(part.replace_schema_metadata({_SUM: row_sum})))


def _stored_sums(files: Files, folder: str) -> dict[str, str | None]:
    """Each part speaks for itself, so no kill or race can make a stale one look current. The index saves opening it."""
    index = f"{folder}/_sums.json"
    known: dict[str, str | None] = {}
    parts = {path: stamp.version for path, stamp in files.walk(folder).items() if path.endswith("/part.parquet")}
    with suppress(StoreError, ValueError):
        known = json.loads(files.read(index)) if parts else {}
    sums = {version: known.get(version) or _footer_sum(files, path) for path, version in parts.items()}
    if sums != known:
        files.write(index, json.dumps(sums).encode())
    return {path: sums[version] for path, version in parts.items()}


def _footer_sum(files: Files, path: str) -> str | None:
    with suppress(StoreError, OSError, pa.ArrowException), files.open(path) as file:
        return str((pq.read_schema(file).metadata or {}).get(_SUM, b"").decode())
    return None


def set_aside_rows(engine: Engine, tables: Sequence[str]) -> bytes:
    """Where each row that was set aside is, and why. Its values stay in the input: they may be anything."""
    found = [
        pa.schema({"table": pa.string(), "file": pa.string(), "row": pa.int64(), "reason": pa.string()}).empty_table()
    ]
    for table in tables:
        found.append(
            engine.fetch(f"""
                SELECT '{table}' AS "table", file, line::BIGINT AS "row", fate AS reason FROM checked_{table}
                WHERE fate NOT IN ('kept', 'duplicate', '{LATER}') ORDER BY file, line LIMIT {_MOST_SET_ASIDE}
            """)
        )
    return to_parquet(pa.concat_tables(found))
