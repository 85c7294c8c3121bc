"""Recognises a table's columns in a file's header, whatever their case and spacing."""

from collections.abc import Iterable, Sequence

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Table
from firstbite.words import plain

TITLE_ROWS = 30  # How far down the header may be.


class Header:
    def __init__(self, where: str, table: Table, mapping: TableMapping) -> None:
        self.where, self.table, self.mapping = where, table, mapping
        self._ours: dict[str, list[str]] = {}  # One of their columns may serve as several of ours.
        for column in table.columns:
            self._ours.setdefault(plain(mapping.columns.get(column.name, column.name)), []).append(column.name)

    def matches(self, cells: Iterable[object]) -> int:
        return len(self._ours.keys() & map(plain, cells))

    def found(self, cells: Sequence[object]) -> dict[str, int]:
        """Where each of our columns is. Refuses a header that repeats one."""
        places: dict[str, int] = {}
        for place, cell in enumerate(cells):
            for name in self._ours.get(plain(cell), []):
                if name in places:
                    raise RejectedError(f"{self.where} has two columns called {name}. Remove or rename one.")
                places[name] = place
        return places

    def places(self, cells: Sequence[object]) -> dict[str, int]:
        """As `found`, and also refuses a header that lacks a column."""
        places = self.found(cells)
        given = places.keys() | self.mapping.constants.keys()
        missing = [
            self.mapping.columns.get(column.name, column.name)
            for column in self.table.columns
            if column.name not in given and (column.required or column.name in self.mapping.columns)
        ]
        if missing:
            raise RejectedError(
                f"{self.where} has no column {', '.join(missing)}. Add it to the export, or name the column that "
                f"holds it under [tables.{self.table.name}.columns] in firstbite.toml. "
                "`firstbite init --from` drafts such a mapping."
            )
        return places

    def empty_file(self) -> RejectedError:
        return RejectedError(f"{self.where} is empty: it has not even a header. Export it again.")
