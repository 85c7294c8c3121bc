"""Decodes a text file, and reads separated values from it a block at a time."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells
from firstbite.ingest.escapes import uses_backslash_escapes, with_plain_backslashes_doubled
from firstbite.ingest.header import TITLE_ROWS, Header

BLOCK = 16_000_000  # Characters that are parsed at once. No row may be longer.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # The first that fits. By likelihood, "açaí" can come out as "aÃ§aÃ".
_ENCODING_SAMPLE = 1_000_000
_SEPARATORS = ",;\t|"
_TOO_MANY_CELLS = "the row has more cells than the header; put quotes around a value that holds the separator"
_TOO_FEW_CELLS = (
    "the row has fewer cells than the header, so its last text may be another column's; add the empty cells"
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def as_text(stream: IO[bytes], where: str) -> IO[str]:
    """In UTF-8 or Windows-1252, a stray byte is read as the latter, and one that it lacks becomes U+FFFD."""
    top = stream.read(_ENCODING_SAMPLE)
    if len(top) == _ENCODING_SAMPLE and (end := top.rfind(b"\n")) > 0:
        top = top[: end + end % 2]  # Whole characters, in UTF-16 too.
    fitting = from_bytes(top, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    encoding = min((match.encoding for match in fitting), key=_ENCODINGS.index, default="utf_8")
    if not fitting and b"\0" in top:
        raise RejectedError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    stream.seek(0)
    errors = "strict" if encoding == "utf_16" else "windows-1252"
    return io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig"), errors)


def top_rows(top: str) -> list[tuple[list[str], str, int]]:
    """Each way to read the first lines: the cells, the separator, and the number of lines above."""
    lines = top[:100_000].split("\n")[:TITLE_ROWS]
    return [(next(csv.reader([line], delimiter=mark)), mark, n) for n, line in enumerate(lines) for mark in _SEPARATORS]


def read_separated(text: IO[str], header: Header) -> Iterator[Cells]:
    top = text.read(BLOCK)
    if not top.strip():
        raise header.empty_file()
    names, separator, titles = max(top_rows(top), key=lambda option: header.matches(option[0]))
    parser = _Parser(header, names, separator)
    line, unfinished = titles + 1, ""
    for block in chain(top.split("\n", titles + 1)[titles + 1 :], iter(lambda: text.read(BLOCK), ""), [""]):
        if not (block or unfinished):
            continue
        parts, unfinished = parser.parse(unfinished + (block or "\n"), line)
        line += sum(len(cells.lines) for cells in parts)
        if unfinished and (not block or len(unfinished) > BLOCK):
            too_long = f", or the row is over {BLOCK:,} characters long" if block else ""
            raise RejectedError(f'{header.where}, row {line + 1}: a quote (") is never closed{too_long}. Correct it.')
        yield from parts


class _Parser:
    def __init__(self, header: Header, names: Sequence[str], separator: str) -> None:
        self.table, self.places, self.width, self.separator = header.table, header.places(names), len(names), separator
        self.columns = header.wanted
        self.unknown = {place for place, name in enumerate(names) if name.strip()} - set(self.places.values())
        self.has_escapes = False

    def parse(self, block: str, lines_above: int) -> tuple[list[Cells], str]:
        """The block's whole rows, and the start of the row that it cuts."""
        self.has_escapes = self.has_escapes or uses_backslash_escapes(block, self.separator, self.width)
        if self.has_escapes:
            block = with_plain_backslashes_doubled(block, self.separator)
        # Inside quotes or out, this gives the last row too many cells, so that Arrow hands back its text.
        ending = f'{self.separator * self.width}"{self.separator * self.width}'
        ragged: dict[int, str] = {}

        def keep_ragged(row: Any) -> str:
            ragged[row.number] = row.text
            return "skip"

        data, wanted = f"\n{block}{ending}".encode(), sorted({str(place) for place in self.places.values()})
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # With threads, Arrow does not number the ragged rows.
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.width))), use_threads=False, block_size=len(data)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                escape_char="\\" if self.has_escapes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=keep_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                check_utf8=False,
            ),
        ).slice(1)  # The added first line keeps Arrow from taking a cell's byte-order mark for the file's.
        unfinished = ragged.popitem()[1].removesuffix(ending)
        places = np.array(list(ragged), np.int64) - 2
        lines = np.arange(len(rows) + len(ragged)) + lines_above + 1
        columns = {name: rows[str(place)].combine_chunks() for name, place in self.places.items()}
        parts = [Cells(np.delete(lines, places), columns), self._ragged(list(ragged.values()), lines[places])]
        return [cells for cells in parts if len(cells.lines)], unfinished

    def _ragged(self, texts: Sequence[str], lines: Any) -> Cells:
        """Cells that have shifted may hold the name or phone number of a column that we must never store."""
        columns: dict[str, list[str | None]] = {name: [] for name in self.places}
        problems, warnings, short_rows = {}, {}, []
        escape = "\\" if self.has_escapes else None
        for at, text in enumerate(texts):
            cells = next(csv.reader([text], delimiter=self.separator, escapechar=escape, skipinitialspace=True))
            surplus, doubtful = len(cells) - self.width, set()
            if "".join(cells[self.width :]).strip():
                problems[at] = _TOO_MANY_CELLS
                doubtful = {name for name, place in self.places.items() if self._has_unknown(place - surplus, place)}
            elif surplus < 0 and self.table.is_personal:  # Mostly it is the last cells that were left off, being empty.
                short_rows.append(at)
                if doubtful := self._unvouched(cells):
                    warnings[at] = _TOO_FEW_CELLS
            for name, place in self.places.items():
                columns[name].append(cells[place] if place < len(cells) and name not in doubtful else None)
        arrays = {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
        return Cells(lines, arrays, problems, warnings, short_rows)

    def _unvouched(self, cells: Sequence[str]) -> set[str]:
        """A short row's doubtful text. A time or number further right vouches for it: that would have shifted too."""
        filled = [name for name, place in self.places.items() if place < len(cells) and cells[place].strip()]
        checked = [name for name in filled if self.columns[name].required or not self.columns[name].is_free_text]
        last, missing = max((self.places[name] for name in checked), default=-1), self.width - len(cells)
        return {name for name in filled if (at := self.places[name]) > last and self._has_unknown(at, at + missing)}

    def _has_unknown(self, first: int, last: int) -> bool:
        return any(first <= place <= last for place in self.unknown)
