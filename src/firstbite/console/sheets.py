"""The calendar or the starter lists as rows that a person can change, in the files where the team keeps them."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from firstbite.console.grids import SUFFIXES, Grid, Value, open_grid
from firstbite.console.inputs import Inputs
from firstbite.errors import FirstbiteError, NotReadyError, UsageError
from firstbite.ingest.header import TITLE_ROWS, Header
from firstbite.ingest.streams import opened
from firstbite.ingest.tables import Table
from firstbite.launch.spreadsheet import to_csv
from firstbite.scratch import scratch_folder
from firstbite.store.files import city_key
from firstbite.store.folder import Folder
from firstbite.store.overlay import Overlay

type Cells = Mapping[str, str]  # Text under our column names.


@dataclass(frozen=True, eq=False)
class Tab:
    """A CSV file, or one tab of a workbook."""

    path: str
    name: str
    grid: Grid
    header_line: int
    places: dict[str, int]

    @property
    def header(self) -> list[Any]:
        return self.grid.tabs[self.name][self.header_line - 1]


@dataclass(frozen=True)
class Row:
    cells: Cells
    checked: Mapping[str, Any]  # As a night reads it. Empty if the table cannot be read.
    line: int
    tab: Tab | None = None

    @cached_property
    def key(self) -> str:
        return key_of(self.cells)

    @property
    def is_sound(self) -> bool:
        return self.checked.get("row_status") in ("kept", "duplicate")


class Edit(NamedTuple):
    old: Row | None  # None adds a row,
    new: Cells | None  # and None removes one.


def key_of(cells: Cells) -> str:
    """Names a row by what it says. That survives other rows' changes, and shows when someone has changed this one."""
    return hashlib.sha256(json.dumps(sorted(item for item in cells.items() if item[1])).encode()).hexdigest()[:12]


def tidy(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())


class Sheet:
    """`fault` says why the table cannot be read, and `read_only` why the console cannot change it."""

    def __init__(self, inputs: Inputs, table: Table) -> None:
        self.inputs, self.table, self.stamps = inputs, table, inputs.files(table)
        self.columns = [column.name for column in table.columns if column.name != "updated_at"]
        self.fault: str | None = None
        self.read_only: str | None = None
        self.originals: dict[str, bytes] = {}
        self.tabs: list[Tab] = []
        checked = []
        try:
            checked = inputs.checked_rows(table) if self.stamps or inputs.is_query(table) else []
        except FirstbiteError as error:
            self.fault = str(error)
        if unread := [row["row_status"] for row in checked if not row["line"]]:
            self.fault, checked = " ".join(unread), []
        try:
            self._open_files()
        except FirstbiteError as error:
            self.read_only, self.tabs = str(error), []
        self.rows = self._written_rows(checked) if self.tabs else [self._row({}, row, row["line"]) for row in checked]

    def drafted(self, edits: Sequence[Edit]) -> tuple[Sheet, dict[str, bytes]]:
        """Returns the sheet as a night would read it after the edits, and the files that differ. Saves nothing."""
        if self.read_only:
            raise UsageError(self.read_only)
        files = self._edited_files(edits)
        with scratch_folder() as scratch:
            source = Overlay(self.inputs.source, Folder(scratch))
            for path, data in files.items():
                source.write(path, data)
            draft = Sheet(replace(self.inputs, source=source), self.table)
        edited = {id(edit.old) for edit in edits}
        others = Counter(row.key for row in self.rows if row.is_sound and id(row) not in edited)
        if draft.fault or others - Counter(row.key for row in draft.rows):
            reason = draft.fault or "Other rows would be read differently afterwards. Change it in a spreadsheet."
            raise UsageError(f"Nothing was saved. {reason}")
        return draft, files

    def save(self, edits: Sequence[Edit]) -> dict[str, bytes]:
        """Writes the edits, and returns the earlier contents of the files that changed."""
        return self.write(self.drafted(edits)[1])

    def write(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Saves a draft's files, unless someone has saved their own since these were read."""
        if self.inputs.files(self.table) != self.stamps:
            raise NotReadyError("Someone saved the file at this very moment, so nothing was changed. Try again.")
        for path, data in files.items():
            self.inputs.source.write(path, data)
        return {path: self.originals[path] for path in files if path in self.stamps}

    def _open_files(self) -> None:
        source, mapping = self.inputs.source, self.inputs.mapping(self.table)
        remedy = "so it cannot be changed here. Ask the data team to change it, or to keep it as a CSV or Excel file."
        if self.inputs.is_query(self.table):
            raise UsageError(f"This comes from a database, {remedy}")
        if mapping.model_fields_set & {"where", "unnest"}:
            raise UsageError(f"This is picked out of a larger file, {remedy}")
        for path in self.stamps or [mapping.file or f"{self.table.name}.csv"]:
            if not path.lower().endswith(SUFFIXES) or (not self.stamps and re.search(r"[*?\[]|\.xlsx$", path)):
                raise UsageError(f"This comes from {path}, which another system writes, {remedy}")
            header = Header(path, self.table, mapping)
            if not self.stamps:
                names = [mapping.names(column)[0] for column in self.columns if column not in mapping.constants]
                self.tabs += _tabs(path, to_csv([names]), header)
                continue
            with opened(source, path, self.stamps[path]) as (stream, _):
                self.originals[path] = stream.read()
                self.tabs += _tabs(path, self.originals[path], header)

    def _written_rows(self, checked: Sequence[Mapping[str, Any]]) -> list[Row]:
        by_place, rows = {(row["file"], row["line"]): row for row in checked}, []
        constants, tabs_in = self.inputs.mapping(self.table).constants, Counter(tab.path for tab in self.tabs)
        for tab in self.tabs:
            file = f"{tab.path}, sheet {tab.name}" if tabs_in[tab.path] > 1 else tab.path
            for line, cells in enumerate(tab.grid.tabs[tab.name][tab.header_line :], tab.header_line + 1):
                written = {name: _text(cells[place]) for name, place in tab.places.items() if place < len(cells)}
                if any(written.values()):
                    rows.append(self._row(constants | written, by_place.get((file, line), {}), line, tab))
        return rows

    def _row(self, written: Cells, checked: Mapping[str, Any], line: int, tab: Tab | None = None) -> Row:
        """Each cell is what a night makes of it, or else what was written."""
        cells = {name: _text(checked.get(name)) or written.get(name, "") for name in self.columns}
        return Row(cells | {"city": cells["city"] or checked.get("written_city") or ""}, checked, line, tab)

    def _edited_files(self, edits: Sequence[Edit]) -> dict[str, bytes]:
        writes: dict[Tab, dict[tuple[int, str], str]] = defaultdict(dict)
        deletions: dict[Tab, set[int]] = defaultdict(set)
        ends = {tab: _last_line(tab) for tab in self.tabs}
        homes = {city_key(row.cells["city"]): row.tab for row in self.rows}
        # Beside 2027-03-25, a date such as 01/03/2027 may lose the only sign of which number is the month.
        for row in self.rows:
            if row.tab and not row.tab.name and any(edit.old is None or edit.old.tab is row.tab for edit in edits):
                dates = (name for name in row.tab.places if type(row.checked.get(name)) is date)
                writes[row.tab] |= {(row.line, name): row.cells[name] for name in dates}
        for old, new in edits:
            tab = old.tab if old else homes.get(city_key((new or {})["city"]), self.tabs[0])
            assert tab
            if new is not None:
                ends[tab] += old is None
                line, before = (old.line, old.cells) if old else (ends[tab], {})
                writes[tab] |= {(line, name): text for name, text in new.items() if text != before.get(name, "")}
            elif old:
                deletions[tab].add(old.line)
        touched = {tab.path: tab.grid for tab in self.tabs if writes[tab] or deletions[tab]}
        return {
            path: grid.changed(
                {at: value for tab in self.tabs if tab.path == path for at, value in self._placed(tab, writes[tab])},
                {(tab.name, line) for tab in self.tabs if tab.path == path for line in deletions[tab]},
            )
            for path, grid in touched.items()
        }

    def _placed(self, tab: Tab, writes: Mapping[tuple[int, str], str]) -> list[tuple[tuple[str, int, int], Value]]:
        """Finds each write's column, and adds any that the tab lacks."""
        mapping, places = self.inputs.mapping(self.table), dict(tab.places)
        width, placed = max(map(len, tab.grid.tabs[tab.name])), list[tuple[tuple[str, int, int], Value]]()
        for (line, name), text in writes.items():
            if name not in places and name in mapping.constants:
                if text.lower() != mapping.constants[name].lower():
                    raise UsageError(
                        f"The settings make every row's {name} {mapping.constants[name]}. Ask the data team."
                    )
                continue
            if name not in places:
                places[name], width = width, width + 1
                placed.append(((tab.name, tab.header_line, places[name]), mapping.names(name)[0]))
            placed.append(((tab.name, line, places[name]), _typed(text, self.table[name].kind)))
        return placed


def _tabs(path: str, data: bytes, header: Header) -> list[Tab]:
    """Picks the tabs and their header lines as a night does."""
    grid = open_grid(path, data, header)
    matches = {name: [*map(header.matches, rows[:TITLE_ROWS]), 0] for name, rows in grid.tabs.items()}
    if not (needed := min(3, max(map(max, matches.values()), default=0))):
        raise UsageError(f"{path} has no row of column names that can be read. Ask the data team to look at it.")
    lines = {name: counts.index(max(counts)) for name, counts in matches.items() if max(counts) >= needed}
    return [Tab(path, name, grid, at + 1, header.found(grid.tabs[name][at])) for name, at in lines.items()]


def _last_line(tab: Tab) -> int:
    return max(line for line, cells in enumerate(tab.grid.tabs[tab.name], 1) if any(map(_text, cells)))


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    # The quote is what kept a spreadsheet from running the text as a formula.
    return "" if value is None else re.sub(r"^'(?=[=+@-])", "", tidy(str(value)))


def _typed(text: str, kind: str) -> Value:
    with suppress(ValueError):
        if kind == "date":
            return date.fromisoformat(text)
        if kind in ("whole", "count", "amount") and text.isdecimal():
            return int(text)
    return text
