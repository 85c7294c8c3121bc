"""Reads a workbook."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from python_calamine import CalamineSheet, load_workbook

from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells, written
from firstbite.ingest.header import TITLE_ROWS, Header

MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 10_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>(?!</)""")


def read_sheets(stream: IO[bytes], header: Header) -> Iterator[Cells]:
    candidates = []
    for sheet, rows in sheet_rows(stream, header.where).items():
        matches = [header.matches(row) for row in rows[:TITLE_ROWS]]
        candidates.append((max(matches), matches.index(max(matches)), sheet, rows))
    if not candidates:
        raise header.empty_file()
    # A workbook may hold notes beside the data, or the data on several sheets, such as one a city.
    needed = min(max(matches for matches, *_ in candidates), 3)
    candidates = [candidate for candidate in candidates if candidate[0] >= needed]
    for _, titles, sheet, rows in candidates:
        body, places = rows[titles + 1 :], header.places(rows[titles])
        columns = {name: written([row[at] for row in body], header.wanted[name]) for name, at in places.items()}
        yield Cells(np.arange(len(body)) + titles + 2, columns, sheet=f", sheet {sheet}" if len(candidates) > 1 else "")


def sheet_rows(stream: IO[bytes], where: str) -> dict[str, list[list[Any]]]:
    """The rows of each sheet that has any."""
    _refuse_too_large(stream, where)
    stream.seek(0)
    with load_workbook(stream) as book:
        sheets = {name: _unmerged(book.get_sheet_by_name(name, load_merged_cells=True)) for name in book.sheet_names}
    return {name: rows for name, rows in sheets.items() if rows}


def _refuse_too_large(stream: IO[bytes], where: str) -> None:
    """A sheet is held whole, as a rectangle. One stray cell in the far corner would ask for hundreds of gigabytes."""
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise RejectedError(f"{where} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV.")
        cells = 0
        for member in archive.infolist():
            rows, columns = 0, {b""}
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                rows = max(rows, int(cell[2]))
                columns.add(cell[1].upper())
            last = max(columns, key=lambda letters: (len(letters), letters))
            cells += rows * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
            if cells > MAX_CELLS:
                raise RejectedError(
                    f"{where} spans over {MAX_CELLS:,} cells, as far as column {last.decode()} and row {rows}. "
                    "Delete any stray cells far from the table, or save it as CSV."
                )


def _unmerged(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged down several rows, such as an area beside its three picks, holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows
