"""Looks into a folder of exports that nobody has described yet."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from posixpath import commonpath

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells
from firstbite.ingest.files import find_files, is_data
from firstbite.ingest.lake_tables import partition_values
from firstbite.ingest.pieces import header_names, pieces_of
from firstbite.ingest.survey import column_values
from firstbite.ingest.tables import ORDERS, Column, Table
from firstbite.store.files import Files, Stamp
from firstbite.words import plain

_ROWS = 5_000
_STORE_FOLDERS = {"public", "personal", "private"}


@dataclass(frozen=True)
class Export:
    """The files that share a header, and the filled cells at the top of the largest in each numbered series."""

    paths: list[str]
    columns: dict[str, list[str]]
    rows: int

    def pattern(self, source: Files) -> str | None:
        """One that matches these files and no other."""
        if len(self.paths) == 1:
            return self.paths[0]
        folder, ending = commonpath(self.paths), self.paths[0].rpartition("/")[2].partition(".")[2]
        stem = re.split(r"[\W_]", self.paths[0].rpartition("/")[2])[0]
        # Without its digits, a pattern also takes next month's files.
        guesses = [folder, _shape(self.paths[0]), *(f"{folder}/{start}*.{ending}".lstrip("/") for start in (stem, ""))]
        guesses.append(
            f"{folder}/{'*/' * self.paths[0].removeprefix(folder).lstrip('/').count('/')}*.{ending}".lstrip("/")
        )
        for guess in filter(None, guesses):
            if list(find_files(source, ORDERS, TableMapping(file=guess))) == self.paths:
                return guess
        return None

    def values(self, source: Files, name: str) -> list[str]:
        """All that one column holds, and not only in the first rows."""
        table, found = Table("orders", (Column(name),)), dict[str, None]()
        for path in self.paths:
            for piece in pieces_of(source, table, TableMapping(), path, source.walk(path)[path]):
                with suppress(RejectedError):  # The check reports it.
                    for cells in piece.read():
                        if values := column_values(cells, table[name], piece):
                            found |= dict.fromkeys(values.distinct.drop_null().to_pylist())
        return list(found)


def find_exports(source: Files) -> tuple[list[Export], list[str]]:
    """Also returns why each other file could not be read."""
    series: dict[str, dict[str, Stamp]] = {}
    for path, stamp in source.walk("").items():
        if is_data(parts := path.split("/")) and not _STORE_FOLDERS & set(parts):
            series.setdefault(_shape(path), {})[path] = stamp
    exports: dict[frozenset[str], Export] = {}
    faults = []
    for files in series.values():
        largest = max(files, key=lambda path: files[path].size)
        try:
            columns, rows = _sample(source, largest, files[largest])
        except RejectedError as error:
            faults.append(str(error))
            continue
        by_key = {plain(name): cells for name, cells in columns.items()}
        same = exports.get(frozenset(by_key), Export([], {name: [] for name in columns}, 0))
        merged = {name: cells + by_key[plain(name)] for name, cells in same.columns.items()}
        exports[frozenset(by_key)] = Export(sorted([*same.paths, *files]), merged, same.rows + rows)
    return list(exports.values()), faults


def _shape(path: str) -> str:
    return re.sub(r"[\d*]([\d*_-]*[\d*])?", "*", path)


def _sample(source: Files, path: str, stamp: Stamp) -> tuple[dict[str, list[str]], int]:
    names = list(dict.fromkeys([*header_names(source, path, stamp), *partition_values(path)]))
    keys = [plain(name) for name in names]
    table = Table("orders", tuple(Column(name) for name in names if plain(name) and keys.count(plain(name)) == 1))
    columns: dict[str, list[str]] = {column.name: [] for column in table.columns}
    rows = 0
    piece = pieces_of(source, table, TableMapping(), path, stamp)[-1]
    for cells in islice(piece.read(), 1 if columns else 0):
        top = Cells(cells.lines[:_ROWS], {name: found[:_ROWS] for name, found in cells.columns.items()})
        rows = len(top.lines)
        for column in table.columns:
            if values := column_values(top, column, piece):
                columns[column.name] = values.by_row(values.distinct).drop_null().to_pylist()
    return columns, rows
