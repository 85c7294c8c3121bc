"""Gives the engine a table that is stored in parts."""

from collections.abc import Container
from datetime import date
from functools import partial

from firstbite.engines import Engine
from firstbite.store.files import Files
from firstbite.store.lake.parts import StoredTable, read_chunks

_OFTEN_READ = ("orders", "actions")  # Dozens of queries would each open all of their files.


def offer_table(
    engine: Engine,
    store: Files,
    name: str,
    table: StoredTable,
    *,
    cities: Container[str] | None = None,
    since: date = date.min,
    until: date = date.max,
) -> None:
    """It is loaded when a query first names it, without any parts of other cities or days."""
    parts = [
        part
        for part in table.parts
        if (cities is None or part.city is None or part.city in cities) and since <= (part.day or since) <= until
    ]

    def load() -> None:
        engine.load(name, table.columns, partial(read_chunks, store), parts, size=sum(part.rows for part in parts))
        if name in _OFTEN_READ:
            engine.hold(name)

    engine.drop(name)
    engine.offer(name, load)
