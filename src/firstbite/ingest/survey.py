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
from firstbite.ingest.tables import Column, Table

MAX_CELL_LENGTH = 100_000
_ROUNDED_ID = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d\d$"


class Survey(BaseModel):
    """How many cells show each sign, and the first that is unclear. Surveys of pieces add up to the table's."""

    signs: Counter[str] = Counter()
    unclear: dict[str, str] = {}
    faults: dict[str, str] = {}  # The first in each column.


@dataclass(frozen=True)
class Decisions:
    date_order: Literal["day-first", "month-first"] = "day-first"
    decimal_commas: bool = False
    float_ids: tuple[str, ...] = ()


def survey(piece: Piece) -> Survey:
    found = Survey()
    for cells in piece.read():
        for column in piece.table.columns:
            if (values := column_values(cells, column, piece)) and values.is_text:
                _Look(found, piece, cells, column, values).take()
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
                is_float = pc.match_substring_regex(texts, r"^\d+\.0$")
                self._count({f"{name} float": is_float, f"{name} other": pc.invert(is_float)})
            case "time" | "date":
                signs, unclear = times.order_signs(texts)
                self._count(signs)
                self._note("date", unclear)
            case "amount":
                signs, unclear = numbers.mark_signs(texts)
                self._count(signs)
                self._note("amount", unclear)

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
    names = [column.name for column in table.columns]
    return Decisions(
        date_order=mapping.date_order or ("month-first" if signs["month-first"] > signs["day-first"] else "day-first"),
        decimal_commas=mapping.decimal_mark == "," if mapping.decimal_mark else commas,
        # pandas writes a whole column of numeric ids as 7.0 once one of them is missing.
        float_ids=tuple(name for name in names if signs[f"{name} float"] and not signs[f"{name} other"]),
    )
