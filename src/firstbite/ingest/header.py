"""Recognises a table's columns in a file's header, whatever their case and spacing."""

from collections.abc import Iterable, Mapping, Sequence

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Column, Table
from firstbite.words import plain

TITLE_ROWS = 30  # How far down the header may be.


class EmptyFileError(RejectedError):
    pass


class Header:
    """A field is their name for a column, or a dotted path into one. `partition` has the values in the file's path."""

    def __init__(
        self, where: str, table: Table, mapping: TableMapping, partition: Mapping[str, str] | None = None
    ) -> None:
        self.where, self.table, self.mapping = where, table, mapping
        self.partition = {plain(name): value for name, value in (partition or {}).items()}
        self.fields = {column.name: [*mapping.names(column.name), *column.aliases] for column in table.columns}
        self.wanted = {field: Column(field) for field in filter(None, [*mapping.where, mapping.unnest])}
        self.wanted |= {field: column for column in table.columns for field in self.fields[column.name]}
        self._known = {plain(name) for field in self.wanted for name in (field, field.partition(".")[0])}
        # What the file turned out to have.
        self._present = {field for field in self.wanted if plain(field) in self.partition}
        self.nested: set[str] = set()
        self.other_columns: set[str] = set()

    @property
    def columns(self) -> set[str]:
        """Those of ours that the file, its path or the mapping gives."""
        given = {name for name, fields in self.fields.items() if self._present.intersection(fields)}
        return given | self.mapping.constants.keys() | ({"position"} if self.mapping.unnest else set())

    def matches(self, cells: Iterable[object]) -> int:
        return len(self._known.intersection(map(plain, cells)))

    def locate(self, cells: Sequence[object]) -> dict[str, int]:
        """Returns the place of the column that holds each field. Refuses a header that repeats one."""
        keys, places = [plain(cell) for cell in cells], {}
        for field, column in self.wanted.items():
            key = plain(field) if plain(field) in keys else plain(field.partition(".")[0])
            if keys.count(key) > 1:
                raise RejectedError(f"{self.where} has two columns called {column.name}. Remove or rename one.")
            if key in keys:
                places[field] = keys.index(key)
        self.nested = {field for field, place in places.items() if keys[place] != plain(field)}
        self._present |= places.keys()
        self.other_columns |= {str(cell).strip() for cell in cells if plain(cell) and plain(cell) not in self._known}
        return places

    def found(self, cells: Sequence[object]) -> dict[str, int]:
        """Returns the place of each of our columns."""
        places = self.locate(cells)
        return {
            name: places[field] for name, fields in self.fields.items() for field in fields[::-1] if field in places
        }

    def places(self, cells: Sequence[object]) -> dict[str, int]:
        """As `locate`, and also refuses a header that lacks a column."""
        places = self.locate(cells)
        missing = [
            " or ".join(self.mapping.names(column.name))
            for column in self.table.columns
            if column.name not in self.columns and (column.required or column.name in self.mapping.columns)
        ]
        missing += [
            field for field in [*self.mapping.where, self.mapping.unnest] if field and field not in self._present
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
