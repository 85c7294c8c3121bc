"""Reads the calendar, the restaurants and the starter lists exactly as a night does."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from firstbite.aggregate.catalogues import clean_restaurants
from firstbite.config import Settings, TableMapping
from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.ingest.files import find_files
from firstbite.ingest.load import load_input
from firstbite.ingest.tables import CITIES, RESTAURANTS, Table
from firstbite.store.files import Files, Stamp
from firstbite.store.formats import Restaurant

_LAST_DAY = date(2200, 12, 31)
_QUERY_SECONDS = 300


@dataclass(frozen=True)
class Inputs:
    source: Files
    settings: Settings

    def mapping(self, table: Table) -> TableMapping:
        return self.settings.tables.get(table.name, TableMapping())

    def is_query(self, table: Table) -> bool:
        return "url" in self.mapping(table).model_fields_set

    def files(self, table: Table) -> dict[str, Stamp]:
        return {} if self.is_query(table) else find_files(self.source, table, self.mapping(table))

    def version(self, table: Table) -> object:
        """Changes when the table, the calendar or the settings do. A database gives no sign, so it goes by time."""
        tables = (CITIES, table)
        return self.settings, [time.time() // _QUERY_SECONDS if self.is_query(t) else self.files(t) for t in tables]

    def checked_rows(self, table: Table) -> list[dict[str, Any]]:
        """Returns every row with its file, line and status."""
        with self._loaded(table) as engine:
            return engine.rows(f"SELECT * FROM checked_{table.name} ORDER BY file, line")

    def restaurants(self) -> dict[str, list[Restaurant]]:
        with self._loaded(RESTAURANTS) as engine:
            return clean_restaurants(engine)

    @contextmanager
    def _loaded(self, table: Table) -> Iterator[Engine]:
        with DuckEngine(_LAST_DAY, self.settings) as engine:
            load_input(engine, self.source, self.settings, _LAST_DAY, [CITIES] if table is CITIES else [CITIES, table])
            yield engine
