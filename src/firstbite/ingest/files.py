"""Finds a table's files and reads each as text cells under the table's own column names."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineSheet, load_workbook

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Table
from firstbite.words import plain

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".jsonl", ".jsonl.gz", ".parquet", ".xlsx")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30  # How far down the header may be.
_EXACT_FLOATS = 2**53  # A larger float has lost digits. It keeps its exponent, which an id column refuses.
_TOO_MANY_CELLS = "the row has more cells than the header; put quotes around a value that holds the separator"


def find_files(folder: Path, table: Table, mapping: TableMapping) -> list[Path]:
    """NAME.csv and the like, and whatever lies under NAME/. Letter case does not matter."""
    if mapping.file:
        found = list(folder.glob(mapping.file))
    else:
        names = {table.name + suffix for suffix in ("", *SUFFIXES)}
        found = [path for path in folder.iterdir() if path.name.lower() in names]
    files = {path for path in found if path.is_file()}
    for directory in (path for path in found if path.is_dir()):
        for path in directory.rglob("*"):
            # Spark's _temporary folders, hidden files and a spreadsheet's lock files are not data.
            aside = any(part.startswith((".", "_", "~$")) for part in path.relative_to(directory).parts)
            if path.is_file() and path.name.lower().endswith(SUFFIXES) and not aside:
                files.add(path)
    return sorted(files)


def read_file(path: Path, table: Table, mapping: TableMapping) -> pa.Table:
    """One text column for each of the table's columns that the file has, plus `line` and `problem`."""
    header = _Header(path, table, mapping)
    kind = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    reader = {"parquet": _read_parquet, "xlsx": _read_sheet, "jsonl": _read_json_lines}.get(kind, _read_separated)
    try:
        cells = reader(path, header)
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, CalamineError) as error:
        raise RejectedError(f"{path} is cut off, damaged or unreadable ({error}). Export it again.") from None
    for name, value in mapping.constants.items():
        if name not in cells.column_names:
            cells = cells.append_column(name, pa.repeat(value, len(cells)))
    return cells


class _Header:
    """Recognises the table's columns in a file's header, whatever their case and spacing."""

    def __init__(self, path: Path, table: Table, mapping: TableMapping) -> None:
        self.path, self.table, self.mapping = path, table, mapping
        self.ours = {plain(mapping.columns.get(column.name, column.name)): column.name for column in table.columns}

    def matches(self, cells: Iterable[object]) -> int:
        return len(self.ours.keys() & map(plain, cells))

    def places(self, cells: Sequence[object]) -> dict[str, int]:
        """Where each of our columns is. Refuses a header that lacks or repeats one."""
        places: dict[str, int] = {}
        for place, cell in enumerate(cells):
            name = self.ours.get(plain(cell))
            if name in places:
                raise RejectedError(f"{self.path} has two columns called {name}. Remove or rename one.")
            if name:
                places[name] = place
        given = places.keys() | self.mapping.constants.keys()
        missing = [
            self.mapping.columns.get(column.name, column.name)
            for column in self.table.columns
            if column.name not in given and (column.required or column.name in self.mapping.columns)
        ]
        if missing:
            raise RejectedError(
                f"{self.path} has no column {', '.join(missing)}. Add it to the export, or name the column that "
                f"holds it under [tables.{self.table.name}.columns] in firstbite.toml."
            )
        return places


def _text(path: Path) -> str:
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False).best()
    if text is None:
        raise RejectedError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(text)


def _read_separated(path: Path, header: _Header) -> pa.Table:
    text = _text(path)
    top = io.StringIO(text[:100_000], newline="").readlines()[:_TITLE_ROWS]
    if not any(line.strip() for line in top):
        raise RejectedError(f"{path} is empty: it has not even a header. Export it again.")
    options = [
        (next(csv.reader([line], delimiter=mark)), mark, n) for n, line in enumerate(top) for mark in _SEPARATORS
    ]
    names, separator, titles = max(options, key=lambda option: header.matches(option[0]))
    places = header.places(names)

    # An unclosed quote swallows the rest of the file without complaint, and with it this added last row.
    body = f"{text[sum(map(len, top[: titles + 1])) :]}\n{separator * (len(names) - 1)}\n".encode()
    ragged: dict[int, str] = {}

    def keep_ragged(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    numbered = [str(place) for place in range(len(names))]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # With threads, Arrow does not number the ragged rows.
        pyarrow.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep_ragged
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string())),
    )
    last = len(cells) + len(ragged)
    if last in ragged or any(cells.slice(len(cells) - 1).to_pylist()[0].values()):
        raise RejectedError(f'{path}, row {last + titles + 1}: a quote (") is never closed. Close or remove it.')

    lines = np.delete(np.arange(1, last + 1), [number - 1 for number in ragged]) + titles + 1
    regular = _cells({name: cells[place] for name, place in places.items()}, lines)
    rows = [next(csv.reader([row], delimiter=separator, skipinitialspace=True)) for row in ragged.values()]
    problems = [_TOO_MANY_CELLS if "".join(row[len(names) :]).strip() else None for row in rows]
    # People leave off a row's last cells when they are empty.
    padded = {name: [row[place] if place < len(row) else None for row in rows] for name, place in places.items()}
    return pa.concat_tables([regular, _cells(padded, [number + titles + 1 for number in ragged], problems)])


def _read_sheet(path: Path, header: _Header) -> pa.Table:
    with load_workbook(path) as book:
        sheets = [_unmerged(book.get_sheet_by_name(name, load_merged_cells=True)) for name in book.sheet_names]
    found = []
    for rows in filter(None, sheets):
        matches = [header.matches(row) for row in rows[:_TITLE_ROWS]]
        found.append((max(matches), matches.index(max(matches)), rows))
    if not found:
        raise RejectedError(f"{path} is empty: it has not even a header. Export it again.")
    # A workbook may hold notes beside the data, or the data on several sheets, such as one a city.
    needed = min(max(matches for matches, _, _ in found), 3)
    parts = []
    for _, titles, rows in (sheet for sheet in found if sheet[0] >= needed):
        body = rows[titles + 1 :]
        columns = {name: [_cell(row[at]) for row in body] for name, at in header.places(rows[titles]).items()}
        parts.append(_cells(columns, np.arange(len(body)) + titles + 2))
    return pa.concat_tables(parts, promote_options="default")


def _unmerged(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged down several rows, such as an area beside its three picks, holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _read_json_lines(path: Path, header: _Header) -> pa.Table:
    records: list[dict[str, object]] = []
    problems: list[str | None] = []
    for line in _text(path).split("\n"):
        try:
            record = json.loads(line.strip() or "{}", parse_int=str)
        except (ValueError, RecursionError):
            record = None
        records.append(record if isinstance(record, dict) else {})
        problems.append(None if isinstance(record, dict) else "the line is not a JSON object")
    keys = sorted({key for record in records for key in record})
    places = header.places(keys) if keys else {}
    columns = {name: [_cell(record.get(keys[place])) for record in records] for name, place in places.items()}
    return _cells(columns, np.arange(len(records)) + 1, problems)


def _read_parquet(path: Path, header: _Header) -> pa.Table:
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        places = header.places(names)
        stored = file.read([names[place] for place in places.values()])
    return _cells({name: _column(stored[names[place]]) for name, place in places.items()}, np.arange(len(stored)) + 1)


def _column(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        return pc.binary_join(values.cast(pa.list_(pa.string())), ",")
    if pa.types.is_floating(values.type):
        # pandas stores whole-number ids as floats once one of them is missing.
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), float(_EXACT_FLOATS)))
        return pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), values.cast(pa.string()))
    return values.cast(pa.string())


def _cell(value: object) -> str | None:
    """A typed value as the text that a person would have written."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < _EXACT_FLOATS else f"{value:.15e}"
    if isinstance(value, list):
        return ",".join(map(str, value))
    return None if value is None else str(value)


def _cells(columns: dict[str, Any], lines: Any, problems: list[str | None] | None = None) -> pa.Table:
    texts = {
        name: pa.array(cells, pa.string()) if isinstance(cells, list) else cells for name, cells in columns.items()
    }
    found = pa.array(problems, pa.string()) if problems else pa.nulls(len(lines), pa.string())
    return pa.table({**texts, "line": pa.array(lines, pa.int64()), "problem": found})
