"""Keeps the clean tables in the store as Parquet, by city and local day. Only days that changed are written again."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from firstbite.engines import Engine, checksum
from firstbite.errors import StoreError
from firstbite.ingest.daily.kept import KeptDay, Part
from firstbite.ingest.history import FOLDER
from firstbite.ingest.lake_tables import NO_VALUE
from firstbite.ingest.tables import IMPRESSIONS, ORDERS, RESTAURANTS, TABLES, Table
from firstbite.store.files import Files, city_key, folder_name
from firstbite.store.parquet import CHECKSUM, from_parquet, to_parquet, with_checksum


def archive_tables(engine: Engine, files: Files, cities: Sequence[str], kept_days: Sequence[KeptDay]) -> None:
    for table in TABLES:
        root = f"{FOLDER}/{table.name}"
        # A city keeps its folder when the calendar changes its letter case.
        existing = {city_key(unquote(name)): name for name in files.names(root)}
        folders = {
            city: existing.get(city_key(f"city={city}"), f"city={folder_name(city)}") for city in (*cities, NO_VALUE)
        }
        engine.put("city_folders", {"city": str, "folder": str}, folders.items())
        old = {path: found for own in folders.values() for path, found in _stored_sums(files, f"{root}/{own}").items()}
        if table is IMPRESSIONS:
            new = _copy_impressions(engine, files, kept_days, folders, old)
        else:
            new = _write_table(engine, files, table, old)
        for path in old.keys() - new:
            # A day of a log may be the only copy of its rows. Restaurants are needed to place them.
            if _has_moved(engine, files, path) if table is ORDERS else not (table.event_time or table is RESTAURANTS):
                files.delete(path)


def _has_moved(engine: Engine, files: Files, path: str) -> bool:
    """Whether a correction has put all these orders on other days or in another city."""
    if path.split("/")[-2] > f"day={engine.parameters['day']}":  # A racing run may have stored a later day.
        return False
    try:
        rows = from_parquet(files.read(path)).select(["order_id", "restaurant_id"])
    except StoreError, pa.ArrowException:
        return False
    engine.register("leftovers", rows)
    return not engine.rows("SELECT 1 AS n FROM leftovers ANTI JOIN orders USING (order_id, restaurant_id) LIMIT 1")


def _path(table: Table, folder: str, day: date) -> str:
    return f"{FOLDER}/{table.name}/{folder}{f'/day={day}' if table.event_time else ''}/part.parquet"


def _copy_impressions(
    engine: Engine, files: Files, days: Sequence[KeptDay], folders: Mapping[str, str], old: Mapping[str, str | None]
) -> set[str]:
    new = {
        _path(IMPRESSIONS, folders[city], kept.day): part
        for kept in days
        for city, part in kept.impressions.items()
        if city in folders
    }
    if changed := [(path, part) for path, part in new.items() if part.key != old.get(path)]:
        engine.map(partial(_copy_part, files), changed)
    return set(new)


def _copy_part(files: Files, copy: tuple[str, Part]) -> None:
    path, part = copy
    files.write(path, part.read(files))


def _write_table(engine: Engine, files: Files, table: Table, old: Mapping[str, str | None]) -> set[str]:
    columns = ", ".join(f't."{name}"' for name in engine.schema(table.name).names if name not in ("city", "day"))
    rows = f"{table.name} AS t INNER JOIN city_folders AS c ON coalesce(t.city, '{NO_VALUE}') = c.city"
    part_day = "t.day" if table.event_time else "DATE '1970-01-01'"
    sums = engine.rows(f"SELECT c.folder, {part_day} AS day, {checksum(columns)} FROM {rows} GROUP BY 1, 2")
    new = {_path(table, row["folder"], row["day"]): row for row in sums}
    if changed := [(path, row["checksum"]) for path, row in new.items() if row["checksum"] != old.get(path)]:
        numbered = [(number, new[path]["folder"], new[path]["day"]) for number, (path, _) in enumerate(changed)]
        engine.put("changed_parts", {"part": int, "folder": str, "day": date}, numbered)
        query = f"""
            SELECT p.part, {columns} FROM {rows}
            INNER JOIN changed_parts AS p ON c.folder = p.folder AND {part_day} = p.day
        """
        engine.map_groups(partial(_write_part, files, changed), query, ["part"])
    return set(new)


def _write_part(files: Files, parts: Sequence[tuple[str, str]], rows: pa.Table) -> None:
    path, own_sum = parts[rows["part"][0].as_py()]
    part = rows.drop_columns("part").sort_by(rows.column_names[1])  # Rows in order of id take less room.
    files.write(path, to_parquet(with_checksum(part, own_sum), quickly=True))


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
        return str((pq.read_schema(file).metadata or {}).get(CHECKSUM, b"").decode())
    return None
