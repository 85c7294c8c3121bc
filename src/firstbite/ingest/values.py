"""The one normaliser: a piece's cells become typed rows, each with a note of what is wrong with it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from firstbite.config import Input, TableMapping
from firstbite.ingest import numbers, times
from firstbite.ingest.cells import Cells, Values
from firstbite.ingest.pieces import Piece
from firstbite.ingest.survey import Decisions, column_values
from firstbite.ingest.tables import ORDERS, Column, Table
from firstbite.store.forgotten import digest

_TYPES = {
    "number": pa.float64(),
    "amount": pa.float64(),
    "score": pa.float64(),
    "count": pa.int64(),
    "whole": pa.int32(),
    "time": pa.timestamp("us"),
    "date": pa.date32(),
}
_EXPECTED = {
    "number": "a number from {0:g} to {1:g}",
    "amount": "an amount",
    "score": "a number from {0:g} to {1:g}",
    "count": "a whole number",
    "whole": "a whole number from {0:g} to {1:g}",
    "time": "a time such as 2027-03-20 19:30:00",
    "date": "a date such as 2027-03-20",
}
_NO_STARS = (
    "the ratings look like thumbs or marks out of 10, not 1 to 5 stars; map them under [tables.orders.values.rating]"
)
_ADDED_TO_REUSED_ID = r"@\d{9,10}@.*$"  # By sql/clean/order_copies.sql.
Rows = NDArray[np.bool_]


def raw_schema(table: Table) -> pa.Schema:
    """A time column has a twin, COLUMN_is_utc. Where that is false, the time is on the city's own clock."""
    own = {column.name: _TYPES.get(column.kind, pa.string()) for column in table.columns if not column.is_declared}
    twins = {f"{column.name}_is_utc": pa.bool_() for column in table.columns if column.kind == "time"}
    if table.name == "impressions":
        twins["written_day"] = pa.date32()
    if table.name == "restaurants":
        twins["features"] = pa.string()  # A JSON object.
    return pa.schema(
        {"file": pa.string(), "line": pa.int64(), **own, **twins, "problem": pa.string(), "warning": pa.string()}
    )


@dataclass(frozen=True)
class Normaliser:
    decisions: Decisions
    settings: Input
    forgotten: frozenset[str]  # The SHA-256 digests of user ids.

    def chunks(self, piece: Piece) -> Iterator[bytes]:
        """The piece's rows as Parquet files of `raw_schema`."""
        for cells in piece.read():
            if len(rows := self._rows(piece, cells)):
                yield _parquet(rows)

    def _rows(self, piece: Piece, cells: Cells) -> pa.Table:
        table, size, schema = piece.table, len(cells.lines), raw_schema(piece.table)
        problems, warnings = _Notes(size, cells.problems), _Notes(size, cells.warnings)
        is_wanted, is_gone = problems.rows(), np.zeros(size, bool)
        typed = {"file": _repeated(piece.file + cells.sheet, size), "line": pa.array(cells.lines)}
        for column in table.columns:
            values = column_values(cells, column, piece)
            is_filled = values.rows_where(values.distinct.is_valid()) if values else np.zeros(size, bool)
            if column.name in cells.columns:
                is_wanted |= is_filled
            if column.required and not (column.name == "user_id" and table.event_time):  # An event may be a guest's.
                problems.add(~is_filled, f"{column.name} is empty")
            if values is None:
                continue
            read, is_utc = self._read(values, column, piece.mapping)
            if piece.is_stored and column.name == "order_id":
                read = pc.replace_substring_regex(read, _ADDED_TO_REUSED_ID, "")
            if column.name == "user_id" and self.forgotten:
                is_gone = self._forgotten_rows(values, read)
            if table is ORDERS and column.name == "rating" and not self.decisions.has_stars:
                warnings.add(is_filled, _NO_STARS)
                continue
            if not column.is_free_text:
                unreadable = values.rows_where(pc.and_(values.distinct.is_valid(), read.is_null()))
                if column.kind == "time" and not column.required:
                    is_placeholder = times.placeholders(values.distinct, read, column.name)
                    unreadable &= ~values.rows_where(is_placeholder)
                    read = pc.if_else(is_placeholder, None, read)
                (warnings if column.descriptive else problems).add(unreadable, _complaint(table, column))
            typed[column.name] = _encoded(read, values) if read.type == pa.string() else values.by_row(read)
            if is_utc is not None:
                typed[f"{column.name}_is_utc"] = values.by_row(is_utc)
        if table.features:
            typed["features"] = _as_json({name: typed[name] for name in table.features if name in typed}, size)
        typed = {field.name: pa.nulls(size, field.type) for field in schema if field.name not in typed} | typed
        if "lat" in typed:  # Half a location is none, and apps send 0, 0 when they have none.
            is_located = pc.greater(pc.add(pc.abs(typed["lat"]), pc.abs(typed["lon"])), 0)
            typed |= {name: pc.if_else(is_located, typed[name], None) for name in ("lat", "lon")}
        is_wanted &= ~is_gone
        typed |= _without_strays(typed, table, problems.rows(), cells)
        typed |= {"problem": problems.column(), "warning": warnings.column()}
        if not is_wanted.all():
            typed = {name: column.filter(is_wanted) for name, column in typed.items()}
        if table.name == "impressions":
            typed["written_day"] = _written_days(typed["shown_at"])
        return pa.table({name: typed[name] for name in schema.names})

    def _forgotten_rows(self, values: Values, ids: pa.Array) -> Rows:
        """Someone may have been forgotten under the id as it is written, or as it is read."""
        spellings = zip(values.distinct.to_pylist(), ids.to_pylist(), strict=True)
        flags = [any(user and digest(user) in self.forgotten for user in set(both)) for both in spellings]
        return values.rows_where(pa.array(flags, pa.bool_()))

    def _read_ids(self, cells: pa.Array, name: str) -> pa.Array:
        # pandas writes 7.0 in a file where an id is missing, and BigQuery writes a NUMERIC as 7.000000000.
        if name not in self.decisions.dotted_ids and pc.match_substring(cells, ".0").true_count:
            cells = pc.replace_substring_regex(cells, r"^(-?\d+)\.0+$", r"\1")
        match self.settings.spelling(name):
            case "lower-case":
                return pc.utf8_lower(cells)
            case "upper-case":
                return pc.utf8_upper(cells)
            case "no-leading-zeros":
                return pc.replace_substring_regex(cells, r"^0+(.)", r"\1")
        return cells

    def _read(self, values: Values, column: Column, mapping: TableMapping) -> tuple[pa.Array, pa.Array | None]:
        """Each distinct value typed, or null where it cannot be read. For a time, also whether it is in UTC."""
        cells = values.distinct
        match column.kind:
            case "time":
                return times.read_times(cells, self.decisions.date_order, mapping.timezone or self.settings.timezone)
            case "date":
                return times.read_dates(cells, self.decisions.date_order), None
            case "id":
                return self._read_ids(cells, column.name), None
            case "text":
                return cells, None
            case "list":
                # Also takes ["a", "b"] and {a,b}, as JSON and PostgreSQL write lists, and NumPy's ['a' 'b'].
                bare = pc.replace_substring_regex(cells, r"""^[\[{]['"]?|['"]?[\]}]$""", "")
                bare = pc.replace_substring_regex(bare, """['"] ['"]""", ",")
                return pc.utf8_trim(pc.replace_substring_regex(bare, """['"]?( ?[,;|] ?)+['"]?""", ","), ","), None
            case "word":
                meanings = [word and column.meaning(word) for word in cells.to_pylist()]
                return pa.array(meanings, pa.string()), None
            case "amount" if values.is_text:
                cells = numbers.read_amounts(cells, decimal_commas=self.decisions.decimal_commas)
                if self.decisions.mixed_portions:  # All become prices for two.
                    cells = pc.divide(pc.multiply(cells, 2), numbers.people_served(values.distinct).fill_null(2))
            case "score" if values.is_text:
                cells = numbers.read_scores(cells)
            case "count":
                cells = numbers.read_counts(cells)
            case "number" if values.is_text and column.name == "seconds":
                cells = numbers.read_seconds(cells, mapping.decimal_mark)
            case _ if values.is_text:
                cells = numbers.read_numbers(cells)
        fits = pc.and_(pc.greater_equal(cells, float(column.bounds[0])), pc.less_equal(cells, float(column.bounds[1])))
        if column.kind in ("whole", "count"):
            fits = pc.and_(fits, pc.equal(pc.floor(cells), cells))
        return pc.if_else(fits, cells, None).cast(_TYPES[column.kind]), None


def _as_json(columns: Mapping[str, pa.Array], size: int) -> pa.Array:
    rows = pa.table(columns).to_pylist() or [{}] * size
    return pa.array([json.dumps({name: n for name, n in row.items() if n is not None}) for row in rows], pa.string())


def _complaint(table: Table, column: Column) -> str:
    if column.kind == "word":
        return f"{column.name} is not {column.choices}; map the word under [tables.{table.name}.values.{column.name}]"
    if column.name == "seconds":
        return f"seconds is not a number, or is like 1,200 or 1.200 and needs decimal_mark under [tables.{table.name}]"
    return f"{column.name} is not {_EXPECTED[column.kind].format(*column.bounds)}"


class _Notes:
    """The first thing found wrong with each row."""

    def __init__(self, size: int, first: Mapping[int, str]) -> None:
        self._messages = list(dict.fromkeys(first.values()))
        self._codes = np.full(size, -1, np.int32)
        self._codes[list(first)] = [self._messages.index(message) for message in first.values()]

    def add(self, rows: Rows, message: str) -> None:
        if rows.any():
            self._codes[rows & ~self.rows()] = len(self._messages)
            self._messages.append(message)

    def rows(self) -> Rows:
        return self._codes >= 0

    def column(self) -> pa.Array:
        return pa.DictionaryArray.from_arrays(self._codes, pa.array(self._messages, pa.string()), mask=~self.rows())


def _without_strays(typed: dict[str, pa.Array], table: Table, is_aside: Rows, cells: Cells) -> dict[str, pa.Array]:
    """A row that is set aside may hold anything. It keeps only what the gates need: its city and day."""
    if not is_aside.any():
        return {}
    is_short = np.isin(np.arange(len(is_aside)), cells.short_rows)
    blanked = {
        column.name: is_aside & is_short if column.name in table.placing else is_aside for column in table.columns
    }
    return {
        name: typed[name].take(pa.array(np.arange(len(rows)), mask=rows))
        for name, rows in blanked.items()
        if name in typed
    }


def _written_days(moments: pa.Array) -> pa.Array:
    """The log is cleaned by day, so a row whose time cannot be read is filed with its neighbours."""
    days = moments.cast(pa.date32())
    return days.fill_null(pc.min(days).as_py() or date(1970, 1, 1))


def _repeated(text: str, size: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [text])


def _encoded(texts: pa.Array, values: Values) -> pa.Array:
    codes = pc.if_else(pc.equal(texts, ""), None, texts).dictionary_encode()
    return pa.DictionaryArray.from_arrays(values.by_row(codes.indices), codes.dictionary, safe=False)


def _only_used(column: pa.Array) -> pa.Array:
    """Parquet stores a dictionary whole, and this one may still hold the values of rows that were dropped."""
    is_used = np.zeros(len(column.dictionary), bool)
    is_used[column.indices.drop_null().to_numpy()] = True
    if is_used.all():
        return column
    places = pa.array(np.cumsum(is_used, dtype=np.int32) - 1)
    return pa.DictionaryArray.from_arrays(places.take(column.indices), column.dictionary.filter(is_used), safe=False)


def _parquet(rows: pa.Table) -> bytes:
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    encoded = {name: _only_used(column) for name, column in columns.items() if pa.types.is_dictionary(column.type)}
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns | encoded),
        sink,
        use_dictionary=list(encoded),
        write_statistics=[name for name in columns if name not in encoded],
        store_schema=False,  # So that a reader sees plain strings.
        dictionary_pagesize_limit=1 << 30,
    )
    return bytes(sink.getvalue())
