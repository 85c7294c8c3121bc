"""Looks into a folder of exports that nobody has described yet."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from posixpath import commonpath

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells, tidy_values
from firstbite.ingest.file_splits import file_splits_of, header_names
from firstbite.ingest.files import find_files, is_data
from firstbite.ingest.lake_tables import DataFile, live_files
from firstbite.ingest.tables import ORDERS, Column, Table
from firstbite.store.files import Files
from firstbite.words import plain

_ROWS = 5_000
_STORE_FOLDERS = {"public", "personal", "private"}


@dataclass(frozen=True)
class Export:
    """The files of one series or with one header, and the filled cells at the top of some of them."""

    source: Files
    files: dict[str, DataFile]
    columns: dict[str, list[str]]
    headers: set[frozenset[str]]  # Several, where a column was added or renamed.
    rows: int

    @property
    def paths(self) -> list[str]:
        return sorted(self.files)

    def pattern(self) -> str | None:
        """One that matches these files and no other."""
        if root := next(iter(self.files.values())).lake_table:
            return root.rstrip("/")
        if len(self.paths) == 1 and not re.search(r"20\d\d[_-]?\d\d", self.paths[0]):
            return self.paths[0]
        folder, ending = commonpath(self.paths), self.paths[0].rpartition("/")[2].partition(".")[2]
        stem = re.split(r"[\W_]", self.paths[0].rpartition("/")[2])[0]
        # Without its digits, a pattern also takes next month's files.
        unpartitioned = re.sub(r"/[^/]*=.*", "", folder)
        guesses = [
            unpartitioned,
            folder,
            _shape(self.paths[0]),
            *(f"{folder}/{start}*.{ending}".lstrip("/") for start in (stem, "")),
        ]
        guesses.append(
            f"{folder}/{'*/' * self.paths[0].removeprefix(folder).lstrip('/').count('/')}*.{ending}".lstrip("/")
        )
        for guess in filter(None, guesses if len(self.paths) > 1 else [_shape(self.paths[0]), self.paths[0]]):
            if list(find_files(self.source, ORDERS, TableMapping(file=guess))) == self.paths:
                return guess
        return None

    def read(self, table: Table, mapping: TableMapping) -> Iterator[Cells]:
        """Yields all the rows, and not only the first ones."""
        for path, file in self.files.items():
            for file_split in file_splits_of(self.source, table, mapping, path, file):
                with suppress(RejectedError):  # The check reports it.
                    yield from file_split.read()

    def values(self, name: str) -> list[str]:
        """Returns the distinct values of one column."""
        column, distinct = Column(name), dict[str, None]()
        for cells in self.read(Table("orders", (column,)), TableMapping()):
            if name in cells.columns:
                distinct |= dict.fromkeys(tidy_values(cells.columns[name], column, {}).distinct.drop_null().to_pylist())
        return list(distinct)


def find_exports(source: Files) -> tuple[list[Export], list[str]]:
    """Also returns why each other file could not be read."""
    series: dict[str, dict[str, DataFile]] = {}
    faults, tops = [], dict[str, list[str]]()
    for path in (walked := source.walk("")):
        if is_data(parts := path.split("/")) and not _STORE_FOLDERS & set(parts):
            tops.setdefault(parts[0], []).append(path)
    for paths in tops.values():
        try:
            for path, file in live_files(source, paths, walked).items():
                series.setdefault(file.lake_table or _shape(path), {})[path] = file
        except RejectedError as error:
            faults.append(str(error))
    exports: dict[object, Export] = {}
    for files in series.values():
        samples = []
        for path in dict.fromkeys([max(files, key=lambda path: files[path].stamp.size), min(files), max(files)]):
            try:
                samples.append(_sample(source, path, files[path]))
            except RejectedError as error:
                faults.append(str(error))
        if samples := [sample for sample in samples if sample.columns]:
            key = min(samples[0].headers), next(iter(files.values())).lake_table
            exports[key] = merged([*filter(None, [exports.get(key)]), *samples], files)
    return list(exports.values()), faults


def merged(exports: list[Export], files: Mapping[str, DataFile]) -> Export:
    columns: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for export in exports:
        for name, cells in export.columns.items():
            columns.setdefault(spellings.setdefault(plain(name), name), []).extend(cells)
    headers = {header for export in exports for header in export.headers}
    return Export(
        exports[0].source, {**exports[0].files, **files}, columns, headers, sum(part.rows for part in exports)
    )


def _shape(path: str) -> str:
    path = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|(?<==)[^/]+(?=/)", "*", path)
    return re.sub(r"[\d*]([\d*_-]*[\d*])?", "*", path)


def _sample(source: Files, path: str, file: DataFile) -> Export:
    names = list(dict.fromkeys([*header_names(source, path, file), *file.partition]))
    keys = [plain(name) for name in names]
    table = Table("orders", tuple(Column(name) for name in names if plain(name) and keys.count(plain(name)) == 1))
    columns: dict[str, list[str]] = {column.name: [] for column in table.columns}
    rows = 0
    for cells in islice(file_splits_of(source, table, TableMapping(), path, file)[-1].read(), 1 if columns else 0):
        rows = min(len(cells.lines), _ROWS)
        for name, given in cells.columns.items():
            values = tidy_values(given[:_ROWS], table[name], {})
            columns[name] = values.by_row(values.distinct).drop_null().to_pylist()
    return Export(source, {path: file}, columns, {frozenset(map(plain, columns))}, rows)
