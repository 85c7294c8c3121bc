"""A starter sheet for the launch team to fill in, with the city's areas, meals and restaurants already there."""

import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import xlsxwriter

from firstbite.features.catalogue import Catalogue
from firstbite.ingest.tables import STARTER_LISTS
from firstbite.launch.spreadsheet import to_csv

_ROWS_A_CELL = 3
_HEADER = [*(column.name for column in STARTER_LISTS.columns), "ideas (not read)"]
Rows = list[list[object]]


def _rows(catalogue: Catalogue, current: Sequence[Mapping[str, str]], note: str) -> Rows:
    """Rows that are left unfilled are ignored, so nothing leads a feed that a person did not choose."""
    is_open = catalogue.open_share(catalogue.meal_of_hour) > 0
    areas = {(restaurant.area or "").lower(): restaurant.area or "" for restaurant in catalogue.restaurants}
    open_at = defaultdict(list)
    for place, number in np.argwhere(is_open).tolist():
        restaurant = catalogue.restaurants[place]
        open_at[(restaurant.area or "").lower(), number].append(restaurant)
    rows: Rows = [[*_HEADER, note] if note else [*_HEADER]]
    rows += [[row[column.name] for column in STARTER_LISTS.columns] for row in current]
    taken = {(row["area"].lower(), row["meal"].lower(), row["rank"]) for row in current}
    for key, (meal, number) in product(sorted(areas), catalogue.meals.items()):
        common = Counter(cuisine for restaurant in open_at[key, number] for cuisine in restaurant.cuisines)
        ideas = f"{len(open_at[key, number])} open here: " + ", ".join(f"{c} ({n})" for c, n in common.most_common(5))
        for rank in range(1, _ROWS_A_CELL + 1):
            if (key, meal, str(rank)) not in taken:
                rows.append([catalogue.city.name, areas[key], meal, rank, *[""] * 6, ideas])
                ideas = ""
    return rows


def as_csv(catalogue: Catalogue, current: Sequence[Mapping[str, str]] = (), note: str = "") -> bytes:
    """Returns the sheet, which starts with the `current` rows. A `note` is one more heading, after the others."""
    return to_csv(_rows(catalogue, current, note))


def as_workbook(catalogue: Catalogue, current: Sequence[Mapping[str, str]] = (), note: str = "") -> bytes:
    """Returns the same as `as_csv`, with a second tab that lists the restaurants."""
    listing: Rows = [
        [
            restaurant.restaurant_id,
            restaurant.name,
            restaurant.area,
            ", ".join(restaurant.cuisines),
            restaurant.price,
            restaurant.diet,
        ]
        for restaurant in catalogue.restaurants
        if restaurant.closed_at is None
    ]
    sheets: dict[str, Rows] = {
        "Starter lists": _rows(catalogue, current, note),
        "Restaurants": [["id", "name", "where", "serves", "typical price", "diet"], *listing],
    }
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.set_column(0, len(_HEADER), 18)
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, None if number else bold)
        first, meal, restaurant = book.worksheets()[0], _HEADER.index("meal"), _HEADER.index("restaurant")
        first.set_column(restaurant, restaurant, 28, as_text)  # Or the id 007 would turn into 7.
        first.data_validation(1, meal, 9_999, meal, {"validate": "list", "source": list(catalogue.meals)})
    return data.getvalue()
