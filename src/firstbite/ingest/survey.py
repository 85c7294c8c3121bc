"""A first look at each piece, and the decisions that only a whole table can settle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest import numbers, times
from firstbite.ingest.cells import Cells, Values, tidy_values
from firstbite.ingest.pieces import Piece
from firstbite.ingest.tables import ORDERS, Column, Table

MAX_CELL_LENGTH = 100_000
_MOST_COLUMNS = 500
_FEWEST_THUMBS = 5
_ROUNDED_ID = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d$"


class Survey(BaseModel):
    """How many cells show each sign, and the first that is unclear. Surveys of pieces add up to the table's."""

    signs: Counter[str] = Counter()
    unclear: dict[str, str] = {}
    faults: dict[str, str] = {}  # The first in each column.
    columns: set[str] = set()  # Ours that the file has. Empty for a file with no rows.
    other_columns: list[str] = []


@dataclass(frozen=True)
class Decisions:
    date_order: Literal["day-first", "month-first"] = "day-first"
    decimal_commas: bool = False
    dotted_ids: tuple[str, ...] = ()  # Columns with ids such as 7.1, beside which 7.0 is no float.
    mixed_portions: bool = False  # Some prices are for one, and some for more.
    has_stars: bool = True  # Otherwise the orders' ratings are on another scale.


def survey(piece: Piece) -> Survey:
    found, header = Survey(), piece.header()
    for cells in piece.read(header):
        for column in piece.table.columns:
            if not (values := column_values(cells, column, piece)):
                continue
            look = _Look(found, piece, cells, column, values)
            if values.is_text:
                look.take()
            if piece.table is ORDERS and column.name == "rating":
                look.count_ratings()
        found.columns = header.columns | piece.mapping.constants.keys()
    found.other_columns = sorted(header.other_columns)[:_MOST_COLUMNS]
    return found


def column_values(cells: Cells, column: Column, piece: Piece) -> Values | None:
    """None if neither the file nor the mapping's constants have the column."""
    found = cells.columns.get(column.name)
    if found is None and column.name in piece.mapping.constants:
        found = pa.repeat(piece.mapping.constants[column.name], len(cells.lines))
    if found is None:
        return None
    try:
        return tidy_values(found, column, piece.mapping.values.get(column.name, {}))
    except pa.ArrowException:
        raise RejectedError(
            f"{piece.file}: {column.name} is stored as {found.type}, which cannot be read as text. Export it as text."
        ) from None


@dataclass
class _Look:
    survey: Survey
    piece: Piece
    cells: Cells
    column: Column
    values: Values

    def take(self) -> None:
        name, texts = self.column.name, self.values.distinct
        if place := self._first(pc.greater(pc.binary_length(texts), MAX_CELL_LENGTH)):
            self.survey.faults.setdefault(name, f"{place}: {name} is over {MAX_CELL_LENGTH:,} bytes long. Shorten it.")
        match self.column.kind:
            case "id":
                self._find_rounded_ids()
                self._count({f"{name} dotted": pc.match_substring_regex(texts, r"^\d+\.0*[1-9]\d*$")})
            case "time" | "date":
                signs, unclear = times.order_signs(texts)
                self._count(signs)
                self._note("date", unclear)
            case "amount":
                signs, unclear = numbers.mark_signs(texts)
                self._count(signs)
                self._note("amount", unclear)
                people = numbers.people_served(texts)
                self._count({f"for {n}": pc.equal(people, n) for n in people.unique().drop_null().to_pylist()})

    def count_ratings(self) -> None:
        cells = self.values.distinct
        ratings = numbers.read_numbers(cells) if self.values.is_text else cells
        self._count(
            {
                "thumbs down": pc.less_equal(ratings, 0),
                "thumbs up": pc.equal(ratings, 1),
                "stars": pc.and_(pc.greater(ratings, 1), pc.less_equal(ratings, 5)),
                "over five": pc.greater(ratings, 5),
            }
        )

    def _find_rounded_ids(self) -> None:
        name, texts = self.column.name, self.values.distinct
        declared = pa.array(self.piece.mapping.values.get(name, {}).values(), pa.string())
        if place := self._first(pc.and_not(pc.match_substring_regex(texts, _ROUNDED_ID), pc.is_in(texts, declared))):
            self.survey.faults.setdefault(
                name,
                f"{place}: {name} looks like 9.91E+15: a spreadsheet has rounded it, and its digits are lost. Export "
                f"the file again with that column as text, or give the true id under "
                f"[tables.{self.piece.table.name}.values.{name}] in firstbite.toml.",
            )

    def _count(self, signs: dict[str, pa.Array]) -> None:
        self.survey.signs.update({sign: int(self.values.rows_where(flags).sum()) for sign, flags in signs.items()})

    def _note(self, kind: str, unclear: pa.Array) -> None:
        if kind not in self.survey.unclear and (place := self._first(unclear.is_valid())):
            self.survey.unclear[kind] = f"{place}: {self.values.by_row(unclear).drop_null()[0]}"

    def _first(self, flags: pa.Array) -> str | None:
        lines = self.cells.lines[self.values.rows_where(flags)]
        return f"{self.piece.file}{self.cells.sheet}, row {lines[0]}" if len(lines) else None


def settle(surveys: Sequence[Survey], table: Table, mapping: TableMapping) -> Decisions:
    """Refuses a table that has lost values, or whose dates or amounts could be read in two ways."""
    signs = sum((one.signs for one in surveys), Counter[str]())
    unclear = {kind: example for one in reversed(surveys) for kind, example in one.unclear.items()}
    setting = f"under [tables.{table.name}] in firstbite.toml"
    doubts = [fault for one in surveys for fault in one.faults.values()]
    if not mapping.date_order and "date" in unclear and bool(signs["day-first"]) == bool(signs["month-first"]):
        doubts.append(
            f"{unclear['date']} could have its day or its month first, and the other dates do not settle it. Write "
            f'dates as 2027-03-20, or set date_order = "day-first" or "month-first" {setting}.'
        )
    if not mapping.decimal_mark and "amount" in unclear and not (signs[","] or signs["."] or signs["hundreds"]):
        doubts.append(
            f"{unclear['amount']} could have a decimal point or a mark for thousands, and the other amounts do not "
            f'settle it. Set decimal_mark = "." or "," {setting}.'
        )
    if doubts:
        raise RejectedError("\n".join(doubts))
    # Beside amounts in the hundreds, 1.200 is over a thousand.
    commas = signs[","] > signs["."] or (not signs["."] and "amount" in unclear)
    is_thumbs = signs["thumbs up"] >= _FEWEST_THUMBS and signs["thumbs down"] > 0 and not signs["stars"]
    names = [column.name for column in table.columns]
    return Decisions(
        date_order=mapping.date_order or ("month-first" if signs["month-first"] > signs["day-first"] else "day-first"),
        decimal_commas=mapping.decimal_mark == "," if mapping.decimal_mark else commas,
        dotted_ids=tuple(name for name in names if signs[f"{name} dotted"]),
        mixed_portions=sum(sign.startswith("for ") for sign in signs) > 1,
        has_stars=not is_thumbs and signs["over five"] <= max(_FEWEST_THUMBS, signs["stars"]),
    )
