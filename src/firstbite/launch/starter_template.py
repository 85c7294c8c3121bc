"""A starter sheet for the launch team to fill in, with the city's areas, meals and restaurants already there."""

import io
from collections import Counter
from itertools import product

import numpy as np
import xlsxwriter

from firstbite.features.catalogue import Catalogue
from firstbite.ingest.tables import STARTER_LISTS
from firstbite.launch.spreadsheet import to_csv

_ROWS_A_CELL = 3
_HEADER = [*(column.name for column in STARTER_LISTS.columns), "ideas (not read)"]
Rows = list[list[object]]


def _rows(catalogue: Catalogue) -> Rows:
    """Rows that are left unfilled are ignored, so nothing leads a feed that a person did not choose."""
    is_open = catalogue.open_share(catalogue.meal_of_hour) > 0
    areas = {(one.area or "").lower(): one.area or "" for one in catalogue.restaurants}
    rows: Rows = []
    for key, (meal, number) in product(sorted(areas), catalogue.meals.items()):
        own = [catalogue.restaurants[place] for place in np.flatnonzero(is_open[:, number]).tolist()]
        own = [one for one in own if (one.area or "").lower() == key]
        common = Counter(cuisine for one in own for cuisine in one.cuisines).most_common(5)
        ideas = f"{len(own)} open here: " + ", ".join(f"{cuisine} ({count})" for cuisine, count in common)
        for rank in range(1, _ROWS_A_CELL + 1):
            rows.append([catalogue.city.name, areas[key], meal, rank, *[""] * 6, ideas if rank == 1 else ""])
    return rows


def as_csv(catalogue: Catalogue) -> bytes:
    return to_csv([_HEADER, *_rows(catalogue)])


def as_workbook(catalogue: Catalogue) -> bytes:
    listing: Rows = [
        [one.restaurant_id, one.name, one.area, ", ".join(one.cuisines), one.price, one.diet]
        for one in catalogue.restaurants
        if one.closed_at is None
    ]
    sheets = {
        "Starter lists": [_HEADER, *_rows(catalogue)],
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
