"""Recognises a table's columns in a file's header, whatever their case and spacing."""

from collections.abc import Iterable, Sequence

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Table
from firstbite.words import plain

TITLE_ROWS = 30  # How far down the header may be.


class EmptyFileError(RejectedError):
    pass


class Header:
    def __init__(self, where: str, table: Table, mapping: TableMapping) -> None:
        self.where, self.table, self.mapping = where, table, mapping
        self._theirs = {
            column.name: [*map(plain, mapping.names(column.name)), *map(plain, column.aliases)]
            for column in table.columns
        }
        self._known = {name for names in self._theirs.values() for name in names}
        # What the file turned out to have.
        self.columns: set[str] = set()
        self.other_columns: set[str] = set()

    def matches(self, cells: Iterable[object]) -> int:
        return len(self._known.intersection(map(plain, cells)))

    def found(self, cells: Sequence[object]) -> dict[str, int]:
        """Where each of our columns is. One of theirs may serve as several. Refuses a header that repeats one."""
        keys, places = [plain(cell) for cell in cells], {}
        for name, theirs in self._theirs.items():
            if (key := next((key for key in theirs if key in keys), None)) is not None:
                if keys.count(key) > 1:
                    raise RejectedError(f"{self.where} has two columns called {name}. Remove or rename one.")
                places[name] = keys.index(key)
        self.columns |= places.keys()
        self.other_columns |= {str(cell).strip() for cell in cells if plain(cell) and plain(cell) not in self._known}
        return places

    def places(self, cells: Sequence[object]) -> dict[str, int]:
        """As `found`, and also refuses a header that lacks a column."""
        places = self.found(cells)
        given = places.keys() | self.mapping.constants.keys()
        missing = [
            " or ".join(self.mapping.names(column.name))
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
        return EmptyFileError(f"{self.where} is empty: it has not even a header. Export it again.")
