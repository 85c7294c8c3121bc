"""A city's starter rows with their mistakes, and the changes that an uploaded sheet makes to them."""

import io
import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np

from firstbite.config import Settings, TableMapping
from firstbite.console.grids import SUFFIXES
from firstbite.console.inputs import Inputs
from firstbite.console.sheets import Cells, Edit, Row, Sheet, key_of
from firstbite.console.state import FOLDER
from firstbite.errors import MissingError, UsageError
from firstbite.features.catalogue import Catalogue
from firstbite.ingest.tables import STARTER_LISTS
from firstbite.launch.spreadsheet import to_csv
from firstbite.launch.starter_sheet import CHOICES, MAX_ROWS, Mistake, StarterReader, rows_of
from firstbite.scratch import scratch_folder
from firstbite.store.files import Files
from firstbite.store.folder import Folder
from firstbite.store.formats import City, Restaurant

MAX_UPLOAD_BYTES = 5_000_000
_MAX_UNPACKED_BYTES = 50_000_000
_COPY_NOTE = "copy {} (leave this heading)"


@dataclass(frozen=True)
class Pick:
    """One filled row, and what it comes to."""

    row: Row
    mistakes: Sequence[Mistake]
    area: str
    meal: str
    count: int  # Of the restaurants that fit.
    restaurant: Restaurant | None  # Where just one does.
    is_shut: bool  # None of them is open at that meal.


class RowChecker:
    """Checks a city's rows as a night does, and remembers each verdict."""

    def __init__(self, city: City, restaurants: Sequence[Restaurant], live_areas: Sequence[str]) -> None:
        self.catalogue = Catalogue(city, restaurants)
        areas = {area.lower(): area for area in (*self.catalogue.area_names, *live_areas) if area}
        self.reader = StarterReader(self.catalogue, sorted(areas.values()))
        self._picks: dict[tuple[str, str], Pick] = {}

    def pick(self, row: Row) -> Pick:
        key = row.key, row.checked.get("row_status", "")
        if key not in self._picks:
            self._picks[key] = self._check(row)
        return replace(self._picks[key], row=row)

    def _check(self, row: Row) -> Pick:
        if not row.checked:
            return Pick(row, [], row.cells["area"], row.cells["meal"], 0, None, False)
        fits, area, meal, mistakes = self.reader.read(row.checked)
        if mistakes:
            return Pick(row, mistakes, area or row.cells["area"], meal or row.cells["meal"], 0, None, False)
        places = np.flatnonzero(fits).tolist()
        only = self.catalogue.restaurants[places[0]] if len(places) == 1 else None
        is_shut = meal is not None and not self._open_share[places, self.catalogue.meals[meal]].any()
        return Pick(row, [], area or "", meal or "", len(places), only, is_shut)

    @cached_property
    def _open_share(self) -> np.ndarray:
        return self.catalogue.open_share(self.catalogue.meal_of_hour)


def city_rows(sheet: Sheet, city: str, cities: Sequence[str]) -> list[Row]:
    """Returns the rows that a night would hold against the city, apart from unfilled ones."""
    filled = [
        row for row in sheet.rows if any(row.cells[name] for name in CHOICES) or (row.checked and not row.is_sound)
    ]
    placed = [{"city": row.checked.get("city"), "written_city": row.cells["city"], "row": row} for row in filled]
    return [entry["row"] for entry in rows_of(city, cities, placed)]


def describe(cells: Cells) -> str:
    price = cells["max_price"] and f"up to {cells['max_price']}"
    what = ", ".join(filter(None, (cells["restaurant"], cells["cuisine"], cells["dish"], price))) or "nothing"
    return f"{what} ({cells['area'] or 'every area'}, {cells['meal'] or 'every meal'})"


def remember_copy(store: Files, rows: Sequence[Cells]) -> str:
    """Keeps what a download held, and returns the heading by which its upload will be known."""
    keys = json.dumps(sorted(map(key_of, rows)))
    copy_id = key_of({"rows": keys})
    store.write(f"{FOLDER}/copies/{copy_id}.json", keys.encode())
    return _COPY_NOTE.format(copy_id)


def keys_when_downloaded(store: Files, upload: Sheet) -> set[str] | None:
    """Returns None for a sheet that did not come from the console."""
    for heading in (cell for tab in upload.tabs for cell in tab.header):
        if match := re.fullmatch(re.escape(_COPY_NOTE).replace(r"\{\}", "([0-9a-f]{12})"), str(heading).strip()):
            with suppress(MissingError):
                return set(json.loads(store.read(f"{FOLDER}/copies/{match[1]}.json")))
    return None


def read_upload(name: str, data: bytes, inputs: Inputs, cities: Sequence[City]) -> Sheet:
    """Reads a sheet with the console's column names, or else with those of the team's own file."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError("Choose an Excel (.xlsx) or CSV file.")
    if len(data) > MAX_UPLOAD_BYTES or _unpacked_size(data) > _MAX_UNPACKED_BYTES:
        raise UsageError(f"That file is too large: the limit is {MAX_UPLOAD_BYTES // 10**6} MB. Remove its other tabs.")
    if suffix != ".xlsx" and data.count(b"\n") > 3 * MAX_ROWS:
        raise UsageError(f"That file has too many rows: a city can have {MAX_ROWS:,}.")
    theirs, path = inputs.mapping(STARTER_LISTS), f"upload{suffix}"
    layout = theirs.model_dump(include={"columns", "constants", "values", "date_order", "decimal_mark"})
    mappings = TableMapping(file=path, date_order=theirs.date_order), TableMapping(file=path, **layout)
    with scratch_folder() as scratch:
        source = Folder(scratch)
        source.write(path, data)
        calendar = [(city.name, city.timezone, city.launch_date) for city in cities]
        source.write("cities.csv", to_csv([("city", "timezone", "launch_date"), *calendar]))
        sheets = [
            Sheet(Inputs(source, Settings(tables={"starter_lists": mapping})), STARTER_LISTS)
            for mapping in (mappings if theirs.columns or theirs.constants or theirs.values else mappings[:1])
        ]
    sheet = max(reversed(sheets), key=lambda sheet: (not sheet.fault, sum(len(tab.places) for tab in sheet.tabs)))
    if fault := sheet.fault or sheet.read_only:
        reason = fault.replace(source.where(path), name).replace(path, name).partition(". ")[0].rstrip(".")
        raise UsageError(f"{reason}. Download the sheet from here, fill it in, and upload that.")
    return sheet


def _unpacked_size(data: bytes) -> int:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return sum(member.file_size for member in archive.infolist())
    return len(data)


def merge(current: Sequence[Row], added: Sequence[Cells], removed: set[str]) -> list[Edit]:
    """Returns the edits that add and remove these rows, and touch nothing that others have changed meanwhile."""
    leaving = [row for row in current if row.key in removed]
    present, edits = {row.key for row in current}, []
    for cells in added:
        if key_of(cells) not in present:
            # Taking over the old row keeps the notes in its other columns.
            old = next((row for row in leaving if _slot(row.cells) == _slot(cells)), None)
            leaving = [row for row in leaving if row is not old] if old else leaving
            edits.append(Edit(old, cells))
    return [*edits, *(Edit(row, None) for row in leaving)]


def _slot(cells: Cells) -> tuple[str, str, str]:
    return cells["area"], cells["meal"], cells["rank"]
