"""A run of a file's rows as a reader gives them, not yet typed, and the tidying that every column gets."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstbite.engines.duck import connect
from firstbite.ingest.tables import Column

# What databases and data frames write for "nothing". "NA" and "None" can be names, so text keeps them.
_NULL_IN_TEXT = ["", "NULL", "null", "\\N", "NaN", "nan", "#N/A"]
_NULL_ELSEWHERE = [*_NULL_IN_TEXT, "NA", "N/A", "n/a", "None", "NaT", "-", "0000-00-00", "0000-00-00 00:00:00"]
_NULL_USER = [*_NULL_IN_TEXT, "None", "undefined", "guest", "Guest", "anonymous"]
_NOT_RATED = r"(?i)^(new|-+|opening soon|(not |un)rated|(no|too few|not enough) (rating|review|vote)s?( yet)?)$"
_BLANK = "\0\ufeff\u200b" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_DIGITS = {zero + n: str(n) for zero in (0x0660, 0x0966, 0x0B66) for n in range(10)}
_SAMPLE = 4_000
_EXACT_FLOATS = 2**53  # A larger float has lost digits. It keeps its exponent, which an id column refuses.


@dataclass(frozen=True)
class Cells:
    lines: NDArray[np.int64]
    columns: Mapping[str, pa.Array]
    # What the reader has to say of single rows, by their place in `lines`.
    problems: Mapping[int, str] = field(default_factory=dict)
    warnings: Mapping[int, str] = field(default_factory=dict)
    short_rows: Collection[int] = ()
    sheet: str = ""  # Added to the file's name where a row number alone would not say which row is meant.
    items: NDArray[np.int64] | None = None  # Likewise, each row's place in the list that was unnested.
    is_json: bool = False
    constants: Collection[str] = ()  # The columns that are not in the rows themselves, and so do not fill an empty row.

    def take(self, places: NDArray[np.int64]) -> Cells:
        def moved(notes: Mapping[int, str]) -> dict[int, str]:
            return {int(at): notes[places[at]] for at in np.flatnonzero(np.isin(places, list(notes)))}

        return replace(
            self,
            lines=self.lines[places],
            columns={name: values.take(places) for name, values in self.columns.items()},
            problems=moved(self.problems),
            warnings=moved(self.warnings),
            short_rows=np.flatnonzero(np.isin(places, list(self.short_rows))).tolist(),
            items=None if self.items is None else self.items[places],
        )

    def file_column(self, file: str) -> pa.Array:
        if self.items is None:
            return pa.DictionaryArray.from_arrays(np.zeros(len(self.lines), np.int32), [file + self.sheet])
        names = [f"{file}{self.sheet}, item {n + 1}" for n in range(self.items.max(initial=1))]
        return pa.DictionaryArray.from_arrays((self.items - 1).astype(np.int32), names)


@dataclass(frozen=True)
class Values:
    """One column of cells. Text that repeats is held as its distinct values, so that each is read once."""

    distinct: pa.Array
    indices: pa.Array | None = None  # None where `distinct` is every row.

    @property
    def is_text(self) -> bool:
        return bool(self.distinct.type == pa.string())

    def may_hold(self, characters: bytes) -> bool:
        """Whether any text has one of these. One look at all the bytes is far quicker than a pattern."""
        data = (self.distinct.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        return any(character in data for character in characters)

    def by_row(self, results: pa.Array) -> pa.Array:
        return results if self.indices is None else results.take(self.indices)

    def rows_where(self, flags: pa.Array) -> NDArray[np.bool_]:
        by_row = self.distinct if self.indices is None else self.indices
        if not flags.true_count:
            return np.zeros(len(by_row), bool)
        if flags.true_count == len(flags) and not by_row.null_count:
            return np.ones(len(by_row), bool)
        rows: NDArray[np.bool_] = self.by_row(flags).fill_null(False).to_numpy(zero_copy_only=False)
        return rows


def tidy_values(cells: pa.Array, column: Column, renamed: Mapping[str, str]) -> Values:
    """Null where a cell says nothing. Numbers and times that the file has typed stay so, unless some are renamed."""
    if not renamed and column.kind == "time" and pa.types.is_timestamp((moments := _all_iso(cells)).type):
        return Values(moments)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    if not renamed and is_number and column.kind in ("number", "whole", "amount", "score"):
        numbers = _doubles(cells)
        return Values(pc.if_else(is_nan, None, numbers) if (is_nan := pc.is_nan(numbers)).true_count else numbers)
    if isinstance(cells.type, pa.BaseExtensionType):
        is_uuid = cells.type == pa.uuid()
        cells = select("cell::TEXT", cells)[0] if is_uuid else cells.storage
    elif pa.types.is_nested(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
    indices, sample = None, cells[:: len(cells) // _SAMPLE + 1] if len(cells) > _SAMPLE else None
    if sample is None or pa.types.is_dictionary(cells.type) or 2 * len(sample.unique()) < len(sample):
        codes = cells.dictionary_encode()
        cells, indices = codes.dictionary, codes.indices
    texts = _as_text(cells, column)
    # Nearly every cell is tidy already, and looking is far cheaper than the rewriting.
    data = np.frombuffer(texts.buffers()[2] or b"", np.int8)
    if len(data) and data.min() <= ord(" "):
        untidy = pc.invert(pc.match_substring_regex(texts, "^([!-~]+( [!-~]+)*)?$")).fill_null(False)
        tidied = [_tidy(text, column) for text in texts.filter(untidy).to_pylist()]
        texts = pc.replace_with_mask(texts, untidy, pa.array(tidied, pa.string())) if tidied else texts
    if renamed:
        texts = _mapped(texts, column, renamed)
    nulls = _NULL_IN_TEXT if column.kind in ("id", "text") else _NULL_ELSEWHERE
    is_nothing = pc.is_in(texts, pa.array(_NULL_USER if column.name in ("user_id", "anonymous_id") else nulls))
    if column.name in ("rating", "rating_count"):
        is_nothing = pc.or_(is_nothing, pc.match_substring_regex(texts, _NOT_RATED))
    return Values(pc.if_else(is_nothing, None, texts) if is_nothing.true_count else texts, indices)


def _all_iso(cells: pa.Array) -> pa.Array:
    """As timestamps if each is text with a date and a clock in ISO's form, which Arrow reads many times faster."""
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    lengths = pc.binary_length(cells)
    texts = pc.if_else(is_empty, None, cells) if (is_empty := pc.equal(lengths, 0)).true_count else cells
    if pc.less(lengths, len("2027-03-20 19:30")).true_count == is_empty.true_count:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                texts.drop_null()[:1].cast(pa.timestamp("us", zone))  # A cast that fails does so slowly.
                return texts.cast(pa.timestamp("us", zone))
    return cells


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """This process's own, so that the normaliser also runs on a cluster's workers."""
    return connect(threads="1")


def new_cursor() -> duckdb.DuckDBPyConnection:
    return _database().cursor().execute("SET TimeZone = 'UTC'")


def select(expressions: str, cells: pa.Array, **parameters: object) -> list[pa.Array]:
    """Has DuckDB work out these expressions of `cell` for each of the cells."""
    with new_cursor() as cursor:
        cursor.register("cells", pa.table({"cell": cells}))
        rows: pa.Table = cursor.sql(f"SELECT {expressions} FROM cells", params=parameters or None).to_arrow_table()
    return [column.combine_chunks() for column in rows.columns]


def written(values: Sequence[Any], column: Column) -> pa.Array:
    """The values of a sheet, as the text that a person would have written."""
    return pa.array([_written(value, column) for value in values], pa.string())


def _written(value: object, column: Column) -> str | None:
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value)) if abs(value) < _EXACT_FLOATS else f"{value:.15e}"
        # With a fourth decimal, 1.125 cannot be taken for thousands.
        return f"{value}0" if column.kind in ("amount", "number") and str(value)[-4:-3] == "." else str(value)
    return None if value is None else storable(str(value))


def storable(text: str) -> str:
    """A file's name can hold any bytes, and Arrow takes only text."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _as_text(values: pa.Array, column: Column) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    # pandas stores whole-number ids as floats once one is missing.
    return written(_doubles(values).to_pylist(), column)


def _doubles(numbers: pa.Array) -> pa.Array:
    if pa.types.is_integer(numbers.type) or numbers.type == pa.float64():
        return numbers.cast(pa.float64(), safe=False)
    codes = numbers.dictionary_encode()  # By way of their digits, a decimal or a short float of 20.355 stays 20.355.
    return codes.dictionary.cast(pa.string()).cast(pa.float64()).take(codes.indices)


def _mapped(texts: pa.Array, column: Column, renamed: Mapping[str, str]) -> pa.Array:
    """Letter case matters only in ids."""
    theirs = pa.array([_tidy(text, column) or None for text in renamed], pa.string())
    keys, theirs = (texts, theirs) if column.kind == "id" else (pc.utf8_lower(texts), pc.utf8_lower(theirs))
    return pc.coalesce(pa.array(renamed.values()).take(pc.index_in(keys, theirs, skip_nulls=True)), texts)


def _tidy(text: str, column: Column) -> str:
    text = text.strip(_BLANK)
    if column.kind != "id":
        text = unicodedata.normalize("NFC" if column.is_free_text else "NFKC", " ".join(text.split()))
    return text if column.is_free_text else text.translate(_DIGITS)
