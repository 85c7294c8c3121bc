"""Looks into a folder of exports that nobody has described yet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from posixpath import commonpath
from typing import IO

import pyarrow.parquet as pq

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells
from firstbite.ingest.files import find_files, is_data
from firstbite.ingest.header import TITLE_ROWS
from firstbite.ingest.json_files import json_records
from firstbite.ingest.pieces import Piece, file_format, opened
from firstbite.ingest.sheets import sheet_rows
from firstbite.ingest.survey import column_values
from firstbite.ingest.tables import ORDERS, Column, Table
from firstbite.ingest.text_files import as_text, top_rows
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
        for guess in filter(None, guesses):
            if list(find_files(source, ORDERS, TableMapping(file=guess))) == self.paths:
                return guess
        return None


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
    with opened(source, path, stamp) as stream:
        names = _header(stream, file_format(path), source.where(path))
    keys = [plain(name) for name in names]
    table = Table("orders", tuple(Column(name) for name in names if plain(name) and keys.count(plain(name)) == 1))
    columns: dict[str, list[str]] = {column.name: [] for column in table.columns}
    rows = 0
    piece = Piece(source, table, TableMapping(), path, stamp)
    for cells in islice(piece.read(), 1 if columns else 0):
        top = Cells(cells.lines[:_ROWS], {name: found[:_ROWS] for name, found in cells.columns.items()})
        rows = len(top.lines)
        for column in table.columns:
            if values := column_values(top, column, piece):
                columns[column.name] = values.by_row(values.distinct).drop_null().to_pylist()
    return columns, rows


def _header(stream: IO[bytes], kind: str, where: str) -> list[str]:
    if kind == "parquet":
        return [
            one.name for one in pq.read_schema(stream) if not re.search("struct|map|binary|list<.*list<", str(one.type))
        ]
    if kind == "xlsx":
        return _likeliest(row for rows in sheet_rows(stream, where).values() for row in rows[:TITLE_ROWS])
    text = as_text(stream, where)
    if kind == "jsonl":
        records = islice(json_records(text, where), _ROWS)
        return list({key: None for record in records if isinstance(record, dict) for key in record})
    return _likeliest(cells for cells, _, _ in top_rows(text.read(100_000)))


def _likeliest(rows: Iterable[Sequence[object]]) -> list[str]:
    """A header has more short words than a title above it, and no fewer than a row below."""
    texts = [[str(cell).strip() for cell in row] for row in rows]
    is_name = re.compile(r"[^\W\d][^,;|\t]{0,60}").fullmatch
    counts = [sum(bool(is_name(cell)) for cell in row) for row in texts]
    return next((row for row, count in zip(texts, counts, strict=True) if count >= 0.8 * max(counts)), [])
