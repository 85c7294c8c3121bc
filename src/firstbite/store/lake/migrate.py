"""Brings the tables of a store of format 1, in private/tables/, into the lake."""

import re
from datetime import date
from functools import partial
from urllib.parse import unquote

import pyarrow as pa

from firstbite.errors import StoreError
from firstbite.store.files import Files, city_key
from firstbite.store.lake import FOLDER
from firstbite.store.lake.delta import commit, live_parts
from firstbite.store.lake.parts import Part, digest, write_part
from firstbite.store.parquet import from_parquet

OLD_FOLDER = "private/tables"
_OLD_PART = re.compile(r"/city=([^/]+)(?:/day=(\d{4}-\d\d-\d\d))?/part\.parquet$")
_NO_CITY = "__HIVE_DEFAULT_PARTITION__"


def stored_parts(store: Files, name: str) -> list[Part]:
    """Returns a table's live parts, with any that have yet to be migrated. It commits nothing, as in a dry run."""
    return _merged(_convert(store, name), live_parts(store, name))


def migrate(store: Files) -> None:
    """Safe to repeat. A table's old folder goes only after its parts are live and have been read back."""
    for name in store.names(OLD_FOLDER):
        converted = _convert(store, name)
        schemas = [from_parquet(part.read(store)).schema for part in converted]
        if converted:
            commit(store, name, pa.unify_schemas(schemas), partial(_merged, converted))
        store.delete(f"{OLD_FOLDER}/{name}")
    for folder in OLD_FOLDER, "private/cache":
        store.delete(folder)


def _merged(converted: list[Part], live: list[Part]) -> list[Part]:
    taken = {(city_key(part.city or ""), part.day) for part in live}
    return live + [part for part in converted if (city_key(part.city or ""), part.day) not in taken]


def _convert(store: Files, name: str) -> list[Part]:
    parts = []
    for path in store.walk(f"{OLD_FOLDER}/{name}"):
        if not (place := _OLD_PART.search(path)):
            continue
        city = None if place[1] == _NO_CITY else unquote(place[1])
        day = date.fromisoformat(place[2]) if place[2] else None
        try:
            rows = from_parquet(store.read(path)).replace_schema_metadata()
        except (pa.ArrowException, OSError) as error:
            raise StoreError(
                f"{store.where(path)} is damaged, and the export may no longer have its rows. Restore it from a "
                "backup, or delete it to go on without them."
            ) from error
        rows = rows.append_column("city", pa.array([city] * len(rows), pa.string()))
        rows = rows.append_column("day", pa.array([day] * len(rows), pa.date32())) if day else rows
        origin = f"{day or 'part'}-{digest(path.encode())[:12]}"
        parts.append(write_part(store, f"{FOLDER}/{name}", rows, city, day, origin))
    return parts
