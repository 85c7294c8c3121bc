"""A run of a file's rows, as a reader gives them: under our column names, but not yet typed."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstbite.ingest.tables import Column

# What databases and data frames write for "nothing". "NA" and "None" can be names, so text keeps them.
_NULL_IN_TEXT = ["", "NULL", "null", "\\N", "NaN", "nan", "#N/A"]
_NULL_ELSEWHERE = [*_NULL_IN_TEXT, "NA", "N/A", "n/a", "None", "NaT", "-", "0000-00-00", "0000-00-00 00:00:00"]
_NULL_USER = [*_NULL_IN_TEXT, "None", "undefined", "guest", "Guest", "anonymous"]
_NOT_RATED = r"(?i)^(new|-+|opening soon|(not |un)rated|(no|too few|not enough) (rating|review|vote)s?( yet)?)$"
_BLANK = "\0\ufeff\u200b" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_DIGITS = {zero + n: str(n) for zero in (0x0660, 0x0966, 0x0B66) for n in range(10)}
_EXACT_FLOATS = 2**53  # A larger float has lost digits. It keeps its exponent, which an id column refuses.


@dataclass(frozen=True)
class Cells:
    lines: NDArray[np.int64]
    columns: Mapping[str, pa.Array]
    # What the reader has to say of single rows, by their place in `lines`.
    problems: Mapping[int, str] = field(default_factory=dict)
    warnings: Mapping[int, str] = field(default_factory=dict)
    short_rows: Sequence[int] = ()
    sheet: str = ""  # Added to the file's name where a row number alone would not say which row is meant.


@dataclass(frozen=True)
class Values:
    """One column of cells. Text is held as its distinct values, so that each is read once however often it occurs."""

    distinct: pa.Array
    indices: pa.Array | None = None  # None where the file has typed the column, and `distinct` is every row.

    @property
    def is_text(self) -> bool:
        return self.indices is not None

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


def tidy_values(cells: pa.Array, column: Column, own: Mapping[str, str]) -> Values:
    """Null where a cell says nothing. Numbers and times that the file has typed stay so, unless `own` maps some."""
    if not own and column.kind == "time" and pa.types.is_timestamp(cells.type):
        return Values(cells)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
    if not own and is_number and column.kind in ("number", "whole", "amount", "score"):
        numbers = _doubles(cells)
        return Values(pc.if_else(is_nan, None, numbers) if (is_nan := pc.is_nan(numbers)).true_count else numbers)
    if pa.types.is_nested(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
    elif cells.type == pa.uuid():
        cells = written(cells.to_pylist(), column)
    codes = cells.dictionary_encode()
    texts = _as_text(codes.dictionary, column)
    # Nearly every cell is tidy already, and one match is far cheaper than the rewriting.
    untidy = pc.invert(pc.match_substring_regex(texts, "^([!-~]+( [!-~]+)*)?$")).fill_null(False)
    if untidy.true_count:
        tidied = [_tidy(text, column) for text in texts.filter(untidy).to_pylist()]
        texts = pc.replace_with_mask(texts, untidy, pa.array(tidied, pa.string()))
    if own:
        texts = _mapped(texts, column, own)
    nulls = _NULL_IN_TEXT if column.kind in ("id", "text") else _NULL_ELSEWHERE
    is_nothing = pc.is_in(texts, pa.array(_NULL_USER if column.name == "user_id" else nulls))
    if column.name in ("rating", "rating_count"):
        is_nothing = pc.or_(is_nothing, pc.match_substring_regex(texts, _NOT_RATED))
    return Values(pc.if_else(is_nothing, None, texts), codes.indices)


def written(values: Sequence[Any], column: Column) -> pa.Array:
    """The values of a sheet or of JSON, as the text that a person would have written."""
    return pa.array([_written(value, column) for value in values], pa.string())


def _written(value: object, column: Column) -> str | None:
    if isinstance(value, float):
        if value.is_integer():
            return str(int(value)) if abs(value) < _EXACT_FLOATS else f"{value:.15e}"
        # With a fourth decimal, 1.125 cannot be taken for thousands.
        return f"{value}0" if column.kind in ("amount", "number") and str(value)[-4:-3] == "." else str(value)
    if value is None:
        return None
    return storable(",".join(map(str, value)) if isinstance(value, list) else str(value))


def storable(text: str) -> str:
    """JSON can hold half an emoji, and a file's name any bytes. Arrow takes neither."""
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


def _mapped(texts: pa.Array, column: Column, own: Mapping[str, str]) -> pa.Array:
    """Letter case matters only in ids."""
    theirs = pa.array([_tidy(text, column) or None for text in own], pa.string())
    keys, theirs = (texts, theirs) if column.kind == "id" else (pc.utf8_lower(texts), pc.utf8_lower(theirs))
    return pc.coalesce(pa.array(own.values()).take(pc.index_in(keys, theirs, skip_nulls=True)), texts)


def _tidy(text: str, column: Column) -> str:
    text = text.strip(_BLANK)
    if column.kind != "id":
        text = unicodedata.normalize("NFC" if column.is_free_text else "NFKC", " ".join(text.split()))
    return text if column.is_free_text else text.translate(_DIGITS)
