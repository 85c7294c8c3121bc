"""Keeps the clean tables in the store as Parquet, by city and local day. Only days that changed are written again."""

import json
from collections.abc import Sequence
from contextlib import suppress

from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.ingest.load import LATER
from firstbite.ingest.tables import TABLES
from firstbite.store.files import Files, folder_name
from firstbite.store.parquet import to_parquet

_NO_CITY = "__HIVE_DEFAULT_PARTITION__"


def archive_tables(engine: Engine, files: Files, cities: Sequence[str]) -> None:
    engine.put("archived_cities", {"city": str}, zip(cities))
    # The store gets the views' outcomes along with the impressions.
    engine.view(
        "archived_impressions",
        "SELECT i.*, v.outcome FROM impressions AS i JOIN views AS v USING (request_id, restaurant_id)",
    )
    for table in TABLES:
        source = "archived_impressions" if table.name == "impressions" else table.name
        part = "'day=' || day || '/'" if table.event_time else "''"
        engine.view(
            "parts",
            f"SELECT coalesce(city, '{_NO_CITY}') AS part_city, {part} AS part, * FROM {source} "
            "WHERE city IS NULL OR city IN (SELECT city FROM archived_cities)",
        )
        _archive(engine, files, f"private/tables/{table.name}", [*cities, _NO_CITY])


def _archive(engine: Engine, files: Files, root: str, cities: Sequence[str]) -> None:
    sums: dict[str, dict[str, str]] = {city: {} for city in cities}
    for row in engine.rows(
        "SELECT part_city, part, sum(hash(parts))::TEXT AS sum FROM parts GROUP BY ALL ORDER BY ALL"
    ):
        sums[row["part_city"]][row["part"]] = row["sum"]
    for city, new in sums.items():
        folder = f"{root}/city={folder_name(city)}"
        index, old = f"{folder}/_parts.json", {}
        with suppress(StoreError, ValueError):
            old = json.loads(files.read(index))
        changed = [
            part for part in new if new[part] != old.get(part) or not files.exists(f"{folder}/{part}part.parquet")
        ]
        if not changed and new == old:
            continue
        # Forget the changed parts first, so that a run killed halfway leaves no stale part that looks current.
        files.write(index, json.dumps(old | dict.fromkeys(changed)).encode())
        engine.put("changed_parts", {"part_city": str, "part": str}, [(city, part) for part in changed])
        rows = "(SELECT * EXCLUDE (part_city) FROM parts SEMI JOIN changed_parts USING (part_city, part))"
        for part, table in engine.split(rows, "part").items():
            in_path = [column for column in ("city", "day") if column in table.column_names]
            files.write(f"{folder}/{part}part.parquet", to_parquet(table.drop_columns(in_path)))
        for part in old.keys() - new.keys():
            files.delete(f"{folder}/{part}part.parquet")
        files.write(index, json.dumps(new).encode())


def set_aside_rows(engine: Engine) -> bytes:
    """Where each row that was set aside is, and why. Its values stay in the input: they may be anything."""
    selects = [
        f"SELECT '{table.name}' AS \"table\", file, line AS row, fate AS reason FROM checked_{table.name} "
        f"WHERE fate NOT IN ('kept', 'duplicate', '{LATER}')"
        for table in TABLES
    ]
    return to_parquet(engine.fetch(f"{' UNION ALL '.join(selects)} ORDER BY ALL"))
