"""What `firstbite init` writes: commented settings, with empty tables or with a mapping drafted from exports."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from importlib.resources import files

from firstbite.config import FILE_NAME, TableMapping
from firstbite.errors import UsageError
from firstbite.ingest.drafts import id_spellings, table_section
from firstbite.ingest.files import SUFFIXES, find_files
from firstbite.ingest.guesses import Guess, guess_tables, why_left_out
from firstbite.ingest.samples import find_exports
from firstbite.ingest.tables import CITIES, ORDERS, RESTAURANTS, TABLES, Table
from firstbite.store.files import Files
from firstbite.store.folder import Folder


def write_templates(target: Files) -> list[str]:
    """Returns what it wrote. It adds nothing beside a table that is already there, and overwrites nothing."""
    templates = {FILE_NAME: _settings([])}
    templates |= {f"{table.name}.csv": _csv(table, []) for table in TABLES if not _has(target, table)}
    return [name for name, data in templates.items() if target.create(name, data)]


def write_draft(source: Files, target: Files) -> tuple[list[str], list[str]]:
    """Returns what it wrote, and what the user must still do."""
    if target.exists(FILE_NAME):
        raise UsageError(f"{target.where(FILE_NAME)} is there already. Move it away to get a new draft.")
    way = _way(target, source)
    exports, advice = find_exports(source)
    guesses = {guess.table.name: guess for guess in guess_tables(exports)}
    taken = {path for guess in guesses.values() for path in guess.export.files}
    advice += [why_left_out(export, [*guesses.values()]) for export in exports if taken.isdisjoint(export.files)]
    if not guesses.keys() & {RESTAURANTS.name, ORDERS.name}:
        problem = f"No file in {source.root} looks like a list of restaurants with ids. We read {', '.join(SUFFIXES)}."
        raise UsageError("\n".join([*advice, f"{problem} Check --from, or write the mapping as docs/input.md shows."]))

    nearby = [*guesses.values(), *(guess_tables(find_exports(target)[0]) if way else [])]
    listing, listed = guesses.get(RESTAURANTS.name), []
    if listing and "city" in listing.columns:
        listed = _distinct(listing.export.values(listing.columns["city"]))
    only_city = next(
        (city for guess in nearby if guess.table is CITIES for city in _cities(guess)), source.root.split("/")[-1]
    )
    lines = ["# Drafted from the exports' column names and values. Read it through, then run `firstbite check`."]
    for guess in guesses.values():
        if not (pattern := guess.export.pattern()):
            pattern = guess.export.paths[0]
            advice.append(f"Only {pattern} is mapped. Move the files like it into one folder, and name that as `file`.")
        # A file under the table's own name needs no mapping, and another may then join it.
        is_found = not way and set(find_files(source, guess.table, TableMapping())) == set(guess.export.paths)
        file = None if is_found else way + pattern
        constants = {"city": only_city} if guess is listing and not listed else {}
        if guess.table is ORDERS and "user_id" not in guess.columns:
            constants["user_id"] = ""
            advice.append(
                f"No column of {pattern} fits user_id, so all its orders are guests', and no feed is personal."
            )
        lines += table_section(guess, file, constants, advice)
    drafts = {FILE_NAME: _settings([*lines, "", ""], id_spellings(guesses))}
    if not listing:
        drafts["restaurants.csv"] = _csv(RESTAURANTS, [])
        advice.append("No file looks like a list of restaurants with ids. Fill in restaurants.csv.")
    elif not listed:
        advice.append(f"No column names the restaurants' city, so all are in {only_city}. {FILE_NAME} can change that.")
    if CITIES.name not in guesses and not _has(target, CITIES):
        drafts["cities.csv"] = _csv(CITIES, [[city, "", "", ""] for city in listed or [only_city]])
        advice.append(
            "In cities.csv, fill in each timezone, such as Asia/Kolkata, and launch_date, such as 2027-03-20."
        )
    written = [name for name, data in drafts.items() if target.create(name, data)]
    return written, [*advice, f"Then run: firstbite check --input {target.root}"]


def _way(target: Files, source: Files) -> str:
    """From the input folder to the exports."""
    if source.root == target.root:
        return ""
    if not (isinstance(source, Folder) and isinstance(target, Folder)):
        raise UsageError("On S3 the mapping lies with the exports. Give --from alone.")
    return os.path.relpath(source.path.resolve(), target.path.resolve()) + "/"


def _cities(guess: Guess) -> list[str]:
    return _distinct(guess.export.columns.get(guess.columns.get("city", ""), []))


def _distinct(names: Sequence[str]) -> list[str]:
    return sorted({name.lower(): name for name in reversed(names)}.values())


def _has(target: Files, table: Table) -> bool:
    return bool(find_files(target, table, TableMapping()))


def _settings(drafted: Sequence[str], under_input: Sequence[str] = ()) -> bytes:
    template = files("firstbite.ingest").joinpath(FILE_NAME).read_text(encoding="utf-8")
    template = template.replace("[input]\n", "\n".join(["[input]", *under_input, ""]), 1)
    return ("\n".join(drafted) + template).encode(errors="replace")


def _csv(table: Table, rows: Iterable[Sequence[str]]) -> bytes:
    """A spreadsheet would run a cell that starts like a formula, and no city's name does."""
    text = io.StringIO()
    names = [column.name for column in table.columns if table is not CITIES or column.name != "updated_at"]
    safe = [row for row in rows if not row[0].startswith(("=", "+", "-", "@"))]
    csv.writer(text, lineterminator="\n").writerows([names, *safe])
    return text.getvalue().encode()
