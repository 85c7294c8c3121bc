"""What `firstbite init` writes: commented settings, with empty tables or with a mapping drafted from exports."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from firstbite.config import FILE_NAME, TableMapping
from firstbite.errors import UsageError
from firstbite.ingest.files import SUFFIXES, find_files
from firstbite.ingest.guesses import Guess, guess_tables, why_left_out
from firstbite.ingest.samples import find_exports
from firstbite.ingest.tables import CITIES, RESTAURANTS, TABLES, Table
from firstbite.store.files import Files
from firstbite.store.folder import Folder
from firstbite.words import plain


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
    taken = [guess.export for guess in guesses.values()]
    advice += [why_left_out(one) for one in exports if one not in taken]
    if RESTAURANTS.name not in guesses:
        problem = f"No file in {source.root} looks like a list of restaurants with ids. We read {', '.join(SUFFIXES)}."
        raise UsageError("\n".join([*advice, f"{problem} Check --from, or write the mapping as docs/input.md shows."]))

    nearby = [*guesses.values(), *(guess_tables(find_exports(target)[0]) if way else [])]
    listing = guesses[RESTAURANTS.name]
    listed = _distinct(listing.export.values(source, listing.columns["city"])) if "city" in listing.columns else []
    only_city = next(
        (city for one in nearby if one.table is CITIES for city in _cities(one)), source.root.split("/")[-1]
    )
    lines = ["# Drafted from the exports' column names and first rows. Read it through, then run `firstbite check`."]
    for guess in guesses.values():
        if not (pattern := guess.export.pattern(source)):
            pattern = guess.export.paths[0]
            advice.append(f"Only {pattern} is mapped. Move the files like it into one folder, and name that as `file`.")
        # A file under the table's own name needs no mapping, and another may then join it.
        is_found = not way and set(find_files(source, guess.table, TableMapping())) == set(guess.export.paths)
        file = None if is_found else way + pattern
        lines += _section(guess, file, None if listed or guess.table is not RESTAURANTS else only_city)
    drafts = {FILE_NAME: _settings([*lines, "", ""])}
    if not listed:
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


def _section(guess: Guess, file: str | None, city: str | None) -> Iterator[str]:
    title = f"tables.{guess.table.name}"
    yield f"\n[{title}]"
    if file:
        yield f"file = {_quoted(file)}"
    if city:
        yield f"constants = {{ city = {_quoted(city)} }}"
    yield f"\n[{title}.columns]"
    for column in guess.table.columns:
        if (theirs := guess.columns.get(column.name)) is None:
            yield f'# {column.name} = ""'
        elif plain(theirs) != plain(column.name):
            yield f"{column.name} = {_quoted(theirs)}"
    for column in guess.table.columns:
        if column.kind == "word" and column.name in guess.columns and (words := guess.unknown_words(column.name)):
            yield f"\n[{title}.values.{column.name}]  # Each is {column.choices}. Any other word sets its row aside."
            for theirs, ours in words.items():
                yield f"{_quoted(theirs)} = {_quoted(ours)}" if ours else f'# {_quoted(theirs)} = ""'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _has(target: Files, table: Table) -> bool:
    return bool(find_files(target, table, TableMapping()))


def _settings(drafted: Sequence[str]) -> bytes:
    return "\n".join(drafted).encode(errors="replace") + files("firstbite.ingest").joinpath(FILE_NAME).read_bytes()


def _csv(table: Table, rows: Iterable[Sequence[str]]) -> bytes:
    """A spreadsheet would run a cell that starts like a formula, and no city's name does."""
    text = io.StringIO()
    names = [column.name for column in table.columns if table is not CITIES or column.name != "updated_at"]
    safe = [row for row in rows if not row[0].startswith(("=", "+", "-", "@"))]
    csv.writer(text, lineterminator="\n").writerows([names, *safe])
    return text.getvalue().encode()
