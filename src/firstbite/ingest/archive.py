"""Makes a run's tables live in the lake, for the cities that passed their gates."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import pyarrow as pa

from firstbite.engines import Engine, checksum
from firstbite.ingest.logs.cleaning import LOGS
from firstbite.ingest.logs.days import CleanLogs
from firstbite.ingest.tables import RESTAURANTS, TABLES
from firstbite.store.files import Files, city_key
from firstbite.store.lake import FOLDER
from firstbite.store.lake.delta import commit, live_parts
from firstbite.store.lake.parts import Part, digest, write_part

_NO_CITY = ""


def archive_tables(engine: Engine, store: Files, cities: Sequence[str], logs: CleanLogs) -> None:
    keys = {*map(city_key, cities), _NO_CITY}
    # Restaurants go first, since a stored event cannot be placed without its restaurant.
    for table in (table for table in TABLES if not table.event_time):
        parts = _write_reference_table(engine, store, table.name, keys)
        # A city keeps its restaurants even if the export has none of them.
        replaced = {_city(part) for part in parts} if table is RESTAURANTS else keys
        commit(store, table.name, engine.schema(table.name), partial(_with_cities, parts, replaced))
    absorbed = {part.origin for part in logs.absorbed if _city(part) in keys}
    for name in (name for log in LOGS for name in (log.name, *log.facts)):
        parts = [part for part in logs.tables[name].parts if _city(part) in keys]
        commit(store, name, logs.tables[name].columns, partial(_with_days, parts, absorbed))


def _city(part: Part) -> str:
    return city_key(part.city or _NO_CITY)


def _with_cities(new: list[Part], replaced: Collection[str], live: list[Part]) -> list[Part]:
    return new + [part for part in live if _city(part) not in replaced]


def _with_days(new: list[Part], absorbed: Collection[str], live: list[Part]) -> list[Part]:
    """A live day that the run has no rows of may be their only copy. It goes only if they moved to other days."""
    replaced = {(_city(part), part.day) for part in new}
    return new + [part for part in live if (_city(part), part.day) not in replaced and part.origin not in absorbed]


def _write_reference_table(engine: Engine, store: Files, name: str, cities: Collection[str]) -> list[Part]:
    """Returns a part for each of these cities. It writes only those whose rows have changed."""
    columns = engine.schema(name).names
    city = f"coalesce(city, '{_NO_CITY}')" if "city" in columns else f"'{_NO_CITY}'"
    quoted = ", ".join(f'"{column}"' for column in columns)
    origins = {
        row["part_city"]: digest(ascii((columns, row)).encode())
        for row in engine.rows(f"SELECT {city} AS part_city, {checksum(quoted)} FROM {name} GROUP BY 1")
        if city_key(row["part_city"]) in cities
    }
    stamps = store.walk(f"{FOLDER}/{name}")
    whole = [part for part in live_parts(store, name) if part.path in stamps and stamps[part.path].size == part.size]
    unchanged = [part for part in whole if part.name.startswith(f"{origins.get(part.city or _NO_CITY)}-")]
    for part in unchanged:
        origins.pop(part.city or _NO_CITY, None)
    if not origins:
        return unchanged
    query = f"SELECT *, {city} AS part_city FROM {name}"
    written = engine.map_groups(partial(_write_city, store, name, origins), query, ["part_city"])
    return [*unchanged, *filter(None, written)]


def _write_city(store: Files, name: str, origins: Mapping[str, str], rows: pa.Table) -> Part | None:
    if (city := rows["part_city"][0].as_py()) not in origins:
        return None
    return write_part(store, f"{FOLDER}/{name}", rows.drop_columns("part_city"), city or None, None, origins[city])
