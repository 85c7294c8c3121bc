"""Works out from a file's own values whether its dates have the day first, and how its amounts are written."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pyarrow.compute as pc

from firstbite.config import DateOrder, TableMapping
from firstbite.ingest import numbers, times
from firstbite.ingest.cells import Cells, tidy_values
from firstbite.ingest.tables import Table


@dataclass(frozen=True)
class Conventions:
    """None is where no value shows it, or where the values disagree."""

    date_order: DateOrder | None
    likeliest_date_order: DateOrder
    decimal_mark: Literal[".", ","] | None
    has_hundreds: bool  # Beside amounts in the hundreds, 1.200 is over a thousand.
    portions: frozenset[int]  # For how many people the prices say that they are.


def conventions(batches: Iterable[Cells], table: Table, mapping: TableMapping) -> Conventions:
    signs, portions = Counter[str](), set[int]()
    for cells in batches:
        for column in table.columns:
            if column.name not in cells.columns or column.kind not in ("time", "date", "amount"):
                continue
            values = tidy_values(cells.columns[column.name], column, mapping.values.get(column.name, {}))
            if not values.is_text:
                continue
            shown, _ = (numbers.mark_signs if column.kind == "amount" else times.order_signs)(values.distinct)
            signs.update({sign: int(values.rows_where(flags).sum()) for sign, flags in shown.items()})
            if column.kind == "amount":
                portions.update(pc.drop_null(numbers.people_served(values.distinct)).to_pylist())
    order: DateOrder = "month-first" if signs["month-first"] > signs["day-first"] else "day-first"
    return Conventions(
        date_order=order if bool(signs["day-first"]) != bool(signs["month-first"]) else None,
        likeliest_date_order=order,
        decimal_mark="," if signs[","] > signs["."] else "." if signs["."] else None,
        has_hundreds=bool(signs["hundreds"]),
        portions=frozenset(portions),
    )
