"""The one normaliser: cells become typed rows, each with a note of what is wrong with it."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firstbite.config import DateOrder, IdSpelling, Input, TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest import numbers, times
from firstbite.ingest.cells import Cells, Values, tidy_values
from firstbite.ingest.conventions import Conventions, conventions
from firstbite.ingest.tables import Column, Table
from firstbite.store.forgotten import digest

MAX_CELL_LENGTH = 100_000
_TYPES = dict.fromkeys(("number", "amount", "score"), pa.float64())
_TYPES |= {"count": pa.int64(), "whole": pa.int32(), "time": pa.timestamp("us"), "date": pa.date32()}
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
_FEWEST_ODD_RATINGS = 5
_ROUNDED_ID = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d$"

Rows = NDArray[np.bool_]


def raw_schema(table: Table) -> pa.Schema:
    """A time column has a twin, COLUMN_is_utc. Where that is false, the time is on the city's own clock."""
    ours = {column.name: _TYPES.get(column.kind, pa.string()) for column in table.columns if not column.is_declared}
    added = {f"{column.name}_is_utc": pa.bool_() for column in table.columns if column.kind == "time"}
    if table.name == "restaurants":
        added["features"] = pa.string()  # A JSON object.
    return pa.schema(
        {"file": pa.string(), "line": pa.int64(), **ours, **added, "problem": pa.string(), "warning": pa.string()}
    )


@dataclass(frozen=True)
class Erasures:
    """Whose rows are left out: the forgotten, by the digests of their ids, and the guests who turned out to be them."""

    digests: frozenset[str] = frozenset()
    guests: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.digests)

    def among(self, ids: pa.Array) -> pa.Array:
        gone = [
            user
            for user in pc.drop_null(ids).unique().to_pylist()
            if user in self.guests or digest(user) in self.digests
        ]
        return pc.is_in(ids, pa.array(gone, pa.string()))


@dataclass
class Normaliser:
    """Types the rows of one file. Only the settings and that file's own values bear on how they are read."""

    file: str
    table: Table
    mapping: TableMapping
    settings: Input
    erasures: Erasures
    read_again: Callable[[], Iterable[Cells]]  # For a date or an amount that does not speak for itself.
    doubts: dict[str, str] = field(default_factory=dict)  # The first of each kind. With any, the file is refused.
    forgotten_guests: set[str] = field(default_factory=set)
    filled: set[str] = field(default_factory=set)  # The columns that have had a value.
    portion: int | None = None  # For how many people its prices are, where they say so.

    @cached_property
    def _conventions(self) -> Conventions:
        return conventions(self.read_again(), self.table, self.mapping)

    def rows(self, cells: Cells) -> pa.Table:
        """Returns the columns of `raw_schema`. Text that repeats is in a dictionary."""
        table, size, schema = self.table, len(cells.lines), raw_schema(self.table)
        problems, warnings = _Notes(size, cells.problems), _Notes(size, cells.warnings)
        is_wanted, is_gone = problems.rows(), np.zeros(size, bool)
        typed = {"file": cells.file_column(self.file), "line": pa.array(cells.lines)}
        for column in table.columns:
            values = self._values(cells, column)
            is_filled = values.rows_where(values.distinct.is_valid()) if values else np.zeros(size, bool)
            if column.name not in cells.constants:
                is_wanted |= is_filled
            if is_filled.any():
                self.filled.add(column.name)
            if column.required and not column.may_be_empty:
                problems.add(~is_filled, f"{column.name} is empty")
            if values is None:
                continue
            read, is_utc = self._read(values, column, cells)
            if column.name in ("user_id", "anonymous_id") and self.erasures:  # As it is written, or as it is read.
                is_gone |= values.rows_where(pc.or_(self.erasures.among(values.distinct), self.erasures.among(read)))
            if table.name == "orders" and column.name == "rating" and not _are_stars(values):
                warnings.add(is_filled, _NO_STARS)
                continue
            if not column.is_free_text:
                unreadable = values.rows_where(pc.and_(values.distinct.is_valid(), read.is_null()))
                if column.kind == "time" and not column.required:
                    is_placeholder = times.placeholders(values.distinct, read, column.name)
                    unreadable &= ~values.rows_where(is_placeholder)
                    read = pc.if_else(is_placeholder, None, read)
                (warnings if column.descriptive else problems).add(unreadable, _complaint(table, column))
            elif column.kind != "id":
                is_garbled = values.rows_where(pc.match_substring(read, "\ufffd"))
                warnings.add(is_garbled, f"{column.name} has a byte that is no letter; save the file as UTF-8")
            typed[column.name] = _texts(read, values) if read.type == pa.string() else values.by_row(read)
            if is_utc is not None:
                typed[f"{column.name}_is_utc"] = values.by_row(is_utc)
        if "anonymous_id" in typed:
            self.forgotten_guests.update(typed["anonymous_id"].filter(is_gone).drop_null().to_pylist())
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
        return pa.table({name: typed[name] for name in schema.names})

    def _values(self, cells: Cells, column: Column) -> Values | None:
        if (given := cells.columns.get(column.name)) is None:
            return None
        try:
            values = tidy_values(given, column, self.mapping.values.get(column.name, {}))
        except pa.ArrowException:
            raise RejectedError(
                f"{self.file}: {column.name} is stored as {given.type}, which cannot be read as text. "
                "Export it as text."
            ) from None
        if values.is_text:
            too_long = pc.greater(pc.binary_length(values.distinct), MAX_CELL_LENGTH)
            self._doubt(cells, values, too_long, f"{column.name} is over {MAX_CELL_LENGTH:,} bytes long. Shorten it.")
        return values

    def _doubt(
        self, cells: Cells, values: Values, flags: pa.Array, message: str, shown: pa.Array | None = None
    ) -> None:
        if flags.true_count and len(rows := np.flatnonzero(values.rows_where(flags))):
            example = "" if shown is None else f"{values.by_row(shown)[rows[0]]} "
            self.doubts.setdefault(message, f"{self.file}{cells.sheet}, row {cells.lines[rows[0]]}: {example}{message}")

    def _read(self, values: Values, column: Column, cells: Cells) -> tuple[pa.Array, pa.Array | None]:
        """Each distinct value typed, or null where it cannot be read. For a time, also whether it is in UTC."""
        read = values.distinct
        match column.kind:
            case "time":
                zone = self.mapping.timezone or self.settings.timezone
                return times.read_times(read, self._date_order(values, cells), zone, ends_day=column.name == "until")
            case "date":
                return times.read_dates(read, self._date_order(values, cells)), None
            case "id":
                return self._read_ids(values, column.name, cells), None
            case "text" if cells.is_json:  # A list of dishes, say.
                return pc.if_else(pc.starts_with(read, '["'), _listed(read), read), None
            case "text":
                return read, None
            case "list":
                return _listed(read), None
            case "word":
                return pa.array([word and column.meaning(word) for word in read.to_pylist()], pa.string()), None
            case "amount" if values.is_text:
                read = self._read_amounts(values, cells)
            case "score" if values.is_text:
                read = numbers.read_scores(read)
            case "count":
                read = numbers.read_counts(read)
            case "number" if values.is_text and (column.name == "seconds" or column.is_declared):
                read = numbers.read_large_numbers(read, self.mapping.decimal_mark)
            case _ if values.is_text:
                read = numbers.read_numbers(read)
        fits = pc.and_(pc.greater_equal(read, float(column.bounds[0])), pc.less_equal(read, float(column.bounds[1])))
        if column.kind in ("whole", "count"):
            fits = pc.and_(fits, pc.equal(pc.floor(read), read))
        return pc.if_else(fits, read, None).cast(_TYPES[column.kind]), None

    def _date_order(self, values: Values, cells: Cells) -> DateOrder:
        if self.mapping.date_order or not values.is_text:
            return self.mapping.date_order or "day-first"
        signs, unclear = times.order_signs(values.distinct)
        if unclear.null_count == len(unclear) and not any(flags.true_count for flags in signs.values()):
            return "day-first"
        if not self._conventions.date_order:
            message = (
                "could have its day or its month first, and the file's other dates do not settle it. Write dates as "
                f'2027-03-20, or set date_order = "day-first" or "month-first" {self._place_of_settings}.'
            )
            self._doubt(cells, values, unclear.is_valid(), message, unclear)
        return self._conventions.likeliest_date_order

    def _read_amounts(self, values: Values, cells: Cells) -> pa.Array:
        mark, (_, unclear) = (
            self.mapping.decimal_mark or self._conventions.decimal_mark,
            numbers.mark_signs(values.distinct),
        )
        if not (mark or self._conventions.has_hundreds):
            message = (
                "could have a decimal point or a mark for thousands, and the other amounts do not settle it. "
                f'Set decimal_mark = "." or "," {self._place_of_settings}.'
            )
            self._doubt(cells, values, unclear.is_valid(), message, unclear)
        amounts = numbers.read_amounts(
            values.distinct, decimal_commas=mark == "," if mark else unclear.is_valid().true_count > 0
        )
        if not (portions := self._conventions.portions):
            return amounts
        self.portion = self.mapping.price_for or (min(portions) if len(portions) == 1 else 2)
        return pc.divide(
            pc.multiply(amounts, self.portion), numbers.people_served(values.distinct).fill_null(self.portion)
        )

    def _read_ids(self, values: Values, name: str, cells: Cells) -> pa.Array:
        ids, spelling = values.distinct, self.settings.spelling(name)
        if values.may_hold(b".+"):
            declared = pa.array(self.mapping.values.get(name, {}).values(), pa.string())
            message = (
                f"{name} looks like 9.91E+15: a spreadsheet has rounded it, and its digits are lost. Export the file "
                f"again with that column as text, or give the true id under [tables.{self.table.name}.values.{name}] "
                "in firstbite.toml."
            )
            self._doubt(
                cells, values, pc.and_not(pc.match_substring_regex(ids, _ROUNDED_ID), pc.is_in(ids, declared)), message
            )
            if (
                name in ("user_id", "restaurant_id")
                and not spelling
                and pc.match_substring_regex(ids, r"^\d+\.0*[1-9]\d*$").true_count
            ):
                message = (
                    f'is beside ids like 7.1. To keep its dot, set {name}s = "dotted" under [input] in firstbite.toml.'
                )
                self._doubt(cells, values, pc.match_substring_regex(ids, r"^\d+\.0+$"), f"{name} like 7.0 {message}")
            if spelling != "dotted":
                # pandas writes 7.0 in a file where an id is missing, and BigQuery writes a NUMERIC as 7.000000000.
                ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
        return respelt(ids, spelling)

    @property
    def _place_of_settings(self) -> str:
        return f"under [tables.{self.table.name}] in firstbite.toml"


def _listed(texts: pa.Array) -> pa.Array:
    """Also takes ["a", "b"] and {a,b}, as JSON and PostgreSQL write lists, and NumPy's ['a' 'b']."""
    bare = pc.replace_substring_regex(texts, r"""^[\[{]['"]?|['"]?[\]}]$""", "")
    bare = pc.replace_substring_regex(bare, """['"] ['"]""", ",")
    return pc.utf8_trim(pc.replace_substring_regex(bare, """['"]?( ?[,;|] ?)+['"]?""", ","), ",")


def _are_stars(values: Values) -> bool:
    read = numbers.read_numbers(values.distinct) if values.is_text else values.distinct
    ratings = values.by_row(read).drop_null().to_numpy()
    stars = int(((ratings > 1) & (ratings <= 5)).sum())
    are_thumbs = (ratings == 1).sum() >= _FEWEST_ODD_RATINGS and (ratings <= 0).any() and not stars
    return not are_thumbs and bool((ratings > 5).sum() <= max(_FEWEST_ODD_RATINGS, stars))


def _as_json(columns: Mapping[str, pa.Array], size: int) -> pa.Array:
    rows = pa.table(columns).to_pylist() or [{}] * size
    return pa.array([json.dumps({name: n for name, n in row.items() if n is not None}) for row in rows], pa.string())


def _complaint(table: Table, column: Column) -> str:
    if column.kind == "word":
        return f"{column.name} is not {column.choices}; map the word under [tables.{table.name}.values.{column.name}]"
    if column.name == "seconds" or column.is_declared:
        setting = f"decimal_mark under [tables.{table.name}]"
        return f"{column.name} is not a number, or is like 1,200 or 1.200 and needs {setting}"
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
    is_short = np.isin(np.arange(len(is_aside)), list(cells.short_rows))
    names = [column.name for column in table.columns if not column.is_declared] + ["features"] * bool(table.features)
    blanked = {name: is_aside & is_short if name in table.placing else is_aside for name in names}
    return {name: typed[name].take(pa.array(np.arange(len(rows)), mask=rows)) for name, rows in blanked.items()}


def respelt(ids: pa.Array, spelling: IdSpelling | None) -> pa.Array:
    match spelling:
        case "lower-case":
            return pc.utf8_lower(ids)
        case "upper-case":
            return pc.utf8_upper(ids)
        case "no-leading-zeros":
            return pc.replace_substring_regex(ids, r"^0+(.)", r"\1")
    return ids


def _texts(texts: pa.Array, values: Values) -> pa.Array:
    if (is_empty := pc.equal(pc.binary_length(texts), 0)).true_count:
        texts = pc.if_else(is_empty, None, texts)
    if values.indices is None:
        return texts
    codes = texts.dictionary_encode()
    return pa.DictionaryArray.from_arrays(values.by_row(codes.indices), codes.dictionary, safe=False)
