"""Changes single cells and rows of a CSV file or a workbook, and leaves the rest of it as it is."""

import csv
import io
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, cast

import openpyxl

from firstbite.errors import UsageError
from firstbite.ingest.header import Header
from firstbite.ingest.sheets import sheet_rows
from firstbite.ingest.text_files import as_text, top_rows
from firstbite.launch.spreadsheet import inert

type Value = str | int | date
type Writes = Mapping[tuple[str, int, int], Value]  # By tab, line from 1, and column from 0.
type Deletions = Collection[tuple[str, int]]

SUFFIXES = (".csv", ".tsv", ".xlsx")


class Grid(ABC):
    tabs: dict[str, list[list[Any]]]

    @abstractmethod
    def changed(self, writes: Writes, deletions: Deletions) -> bytes:
        """Returns the file with these changes. Lines are numbered as they were before any deletion."""


def open_grid(path: str, data: bytes, header: Header) -> Grid:
    return _Workbook(data, header) if path.lower().endswith(".xlsx") else _Separated(data, header)


class _Separated(Grid):
    def __init__(self, data: bytes, header: Header) -> None:
        stream = cast(io.TextIOWrapper, as_text(io.BytesIO(data), header.where))
        text = stream.read()
        self._separator = max(top_rows(text), key=lambda option: header.matches(option[0]))[1]
        self._ending = "\r\n" if b"\r" in data else "\n"
        # Excel needs the mark to open UTF-8. A file that was UTF-8 without one is some other program's.
        self._encoding = "utf-8" if stream.encoding.startswith("utf_8") and data[:3] != BOM_UTF8 else "utf-8-sig"
        self.tabs = {"": list(csv.reader(io.StringIO(text), delimiter=self._separator))}

    def changed(self, writes: Writes, deletions: Deletions) -> bytes:
        rows = [list(row) for row in self.tabs[""]]
        width = max([*map(len, rows), *(column + 1 for *_, column in writes)])
        for (_, line, column), value in writes.items():
            rows += [[] for _ in range(line - len(rows))]
            rows[line - 1] += [""] * (width - len(rows[line - 1]))
            rows[line - 1][column] = inert(value)
        kept = (row for line, row in enumerate(rows, 1) if ("", line) not in deletions)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._separator, lineterminator=self._ending)
        writer.writerows(row and row + [""] * (width - len(row)) for row in kept)
        return text.getvalue().encode(self._encoding)


class _Workbook(Grid):
    def __init__(self, data: bytes, header: Header) -> None:
        self._data, self._where = data, header.where
        self.tabs = sheet_rows(io.BytesIO(data), header.where)

    def changed(self, writes: Writes, deletions: Deletions) -> bytes:
        book = openpyxl.load_workbook(io.BytesIO(self._data), rich_text=True)
        for name in {place[0] for place in (*writes, *deletions)}:
            # Only a spreadsheet can work a formula out again. Saved from here, its cell would be read as empty.
            if any(cell.data_type == "f" for row in book[name].iter_rows() for cell in row):
                raise UsageError(
                    f"The tab {name} of {self._where} has formulas, whose results would be lost. "
                    "Change it in a spreadsheet, or paste its formulas as values first."
                )
            _unmerge(book[name])
        for (name, line, column), value in writes.items():
            cell = book[name].cell(line, column + 1)
            cell.value = None if value == "" else value
            if value and isinstance(value, str):
                cell.data_type = "s"  # Never a formula.
        for name, line in sorted(deletions, reverse=True):
            book[name].delete_rows(line)
        book.save(saved := io.BytesIO())
        return saved.getvalue()


def _unmerge(tab: Any) -> None:
    """Gives each row its own copy of a cell that was merged down several, so that it can change alone."""
    for merged in [cells for cells in tab.merged_cells.ranges if cells.max_row > cells.min_row]:
        tab.unmerge_cells(str(merged))
        for line in range(merged.min_row + 1, merged.max_row + 1):
            tab.cell(line, merged.min_col).value = tab.cell(merged.min_row, merged.min_col).value
