"""Guesses which export is which table, and which column is which, from their names and their values."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

import pyarrow as pa
from rapidfuzz import fuzz

from firstbite.ingest import numbers, times
from firstbite.ingest.hours import is_readable
from firstbite.ingest.samples import Export, merged
from firstbite.ingest.tables import MENU_ITEMS, ORDERS, RESTAURANTS, TABLES, USERS, Column, Table, with_companions
from firstbite.words import plain

_SYNONYMS = tomllib.loads(files("firstbite.ingest").joinpath("synonyms.toml").read_text(encoding="utf-8"))
_ALIKE = 88  # Of 100. It lets a misspelling through, but not driver_rating for vendor_rating.
_QUALIFIED = ("area", "cuisines")  # Another word beside these changes little: primary_cuisine.
_MOSTLY, _SOME = 0.7, 0.3
_MOST_WORDS = 30
_TABLES = with_companions(TABLES)


@dataclass(frozen=True)
class Guess:
    table: Table
    export: Export
    columns: dict[str, str]  # From our name to theirs.
    score: float

    def names(self, ours: str) -> list[str]:
        """Their name for a column, and any that it has in the files that lack that one."""
        theirs, column = self.columns[ours], self.table[ours]
        beside = {name for header in self.export.headers if plain(theirs) in header for name in header}
        unused = [
            name for name in self.export.columns if plain(name) not in beside and name not in self.columns.values()
        ]
        names = [theirs, *(name for name in unused if _likeness(name, self.table, column))]
        return sorted(names, key=lambda name: plain(name) != plain(ours))

    def unknown_words(self, name: str) -> dict[str, str | None]:
        """The column's words that are not ours, each with what it most likely means."""
        column, known = self.table[name], _SYNONYMS["words"]
        spellings = sorted({word.lower(): word for word in self.export.columns[self.columns[name]]}.values())
        return {
            word: next((ours for ours in known if plain(word) in known[ours] and ours in column.words), None)
            for word in spellings[:_MOST_WORDS]
            if column.meaning(word) is None
        }


def guess_tables(exports: Sequence[Export]) -> list[Guess]:
    """Each export is at most one table. The surest pairs are settled first."""
    guesses = [guess for export in exports for table in _TABLES if (guess := _guess(export, table))]
    chosen: list[Guess] = []
    for guess in sorted(guesses, key=lambda guess: -guess.score):
        if not any(guess.table is taken.table or guess.export is taken.export for taken in chosen):
            chosen.append(guess)
    by_name = {guess.table.name: guess for guess in chosen}
    for guess in guesses:  # A month's file may have gained or lost a column.
        first = by_name.get(guess.table.name)
        if first and not any(guess.export is other.export for other in chosen) and _has_same_keys(first, guess):
            both = merged([first.export, guess.export], guess.export.files)
            if both.pattern() and (wider := _guess(both, guess.table)):
                by_name[guess.table.name] = wider
    for listing, key in (RESTAURANTS.name, "restaurant_id"), (USERS.name, "user_id"):
        if listing in by_name and ORDERS.name in by_name:
            by_name[listing], by_name[ORDERS.name] = _joining(by_name[listing], by_name[ORDERS.name], key)
    if ORDERS.name in by_name and "restaurant_id" not in by_name[ORDERS.name].columns:
        del by_name[ORDERS.name]
    return [by_name[table.name] for table in _TABLES if table.name in by_name]


def _has_same_keys(first: Guess, second: Guess) -> bool:
    return all(first.columns.get(name) == second.columns.get(name) for name in _needed(first.table))


def _joining(listing: Guess, orders: Guess, key: str) -> tuple[Guess, Guess]:
    """Where the columns with the likeliest names share few ids, takes a pair of columns that do join."""
    unique = [
        name for name, cells in listing.export.columns.items() if len(set(cells)) >= _MOSTLY * listing.export.rows
    ]
    spare = [name for name in orders.export.columns if name not in orders.columns.values()]
    named, pairs = (listing.columns[key], orders.columns.get(key)), {}
    for ours in dict.fromkeys([named[0], *unique]):
        listed = set(map(_loosely, listing.export.values(ours)))
        for theirs in filter(None, [named[1], *spare]):
            cells = list(map(_loosely, orders.export.columns[theirs]))
            share = sum(cell in listed for cell in cells) / max(1, len(cells))
            if (ours, theirs) == named and share >= _SOME:
                return listing, orders
            # A count or a rating also lies among the ids 1 to 100, but meets few of them.
            met = len(listed.intersection(cells))
            if share >= _MOSTLY and (theirs == named[1] or met >= _SOME * min(len(listed), len(cells))):
                pairs[ours, theirs] = theirs == named[1], met, ours == named[0]
    if not pairs:
        return listing, orders
    ours, theirs = max(pairs, key=pairs.__getitem__)
    return replace(listing, columns=listing.columns | {key: ours}), replace(
        orders, columns=orders.columns | {key: theirs}
    )


def _loosely(text: str) -> str:
    return re.sub(r"^0+|\.0+$", "", text.lower())


def why_left_out(export: Export, guesses: Sequence[Guess]) -> str:
    name = export.paths[0] + (f", with {len(export.paths) - 1:,} more like it," if len(export.paths) > 1 else "")
    for guess in guesses:
        if _guess(export, guess.table):
            return f"{name} could be {guess.table.name}, but is left out: {guess.export.paths[0]} fits better."
    for table in _TABLES:
        if _is_named(export, table) and (lacking := sorted(_needed(table) - _columns(export, table).keys())):
            return f"{name} looks like {table.name}, but is left out: no column fits {', '.join(lacking)}."
    return f"{name} looks like none of the tables, and is left out."


def _guess(export: Export, table: Table) -> Guess | None:
    columns, needed, is_named = _columns(export, table), _needed(table), _is_named(export, table)
    # A list of dishes has ids and names too, but its rows belong to an order or a restaurant.
    is_of_dishes, is_of_orders = _is_named(export, MENU_ITEMS), "orderid" in map(plain, export.columns)
    if table is RESTAURANTS and (is_of_dishes or is_of_orders) and (not is_named or "menu" in export.paths[0].lower()):
        return None
    if table is MENU_ITEMS and (is_of_orders or not is_named):
        return None
    if table is ORDERS and is_named:  # They may all be guests', and the restaurant may yet be found by its values.
        needed -= {"user_id", "restaurant_id"}
    if not needed <= columns.keys() or (len(columns) < 3 and not is_named):
        return None
    ordered = {column.name: columns[column.name] for column in table.columns if column.name in columns}
    return Guess(table, export, ordered, len(columns) + 2 * len(_needed(table) & columns.keys()) + 3 * is_named)


def _needed(table: Table) -> set[str]:
    """Listings of one city seldom name it."""
    return {column.name for column in table.columns if column.required} - {"city" if table is RESTAURANTS else ""}


def _is_named(export: Export, table: Table) -> bool:
    return any(word in plain(export.paths[0]) for word in (plain(table.name), *_SYNONYMS["tables"][table.name]))


def _columns(export: Export, table: Table) -> dict[str, str]:
    pairs = [
        (likeness + fit, column.name, theirs)
        for column in table.columns
        for theirs, values in export.columns.items()
        if (likeness := _likeness(theirs, table, column))
        # A column with our own name is read whatever it holds.
        and (fit := _fit(values, table, column, export.rows) or plain(theirs) == plain(column.name))
    ]
    columns: dict[str, str] = {}
    for _, ours, theirs in sorted(pairs, key=lambda pair: -pair[0]):
        if ours not in columns and theirs not in columns.values():
            columns[ours] = theirs
    return columns


def _likeness(theirs: str, table: Table, column: Column) -> float:
    """About 100 for our own name, less for each step down the synonyms, and 0 for no likeness."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", theirs)]
    forms = (
        ["".join(words), "".join(words[1:])]
        if set(words[:1]) & set(_SYNONYMS["tables"][table.name])
        else ["".join(words)]
    )
    scores = [0.0]
    for rank, name in enumerate(_names(table, column)):
        alike = max(fuzz.ratio(form, plain(name)) for form in forms)
        if " " in name and f" {name} " in f" {' '.join(words)} ":  # Such as acme_order_id.
            alike = max(alike, _ALIKE)
        if column.name in _QUALIFIED and name.removesuffix("s") in (word.removesuffix("s") for word in words):
            alike = max(alike, _ALIKE)
        scores.append(alike - rank / 2 if alike >= _ALIKE else 0)
    return max(scores)


def _names(table: Table, column: Column) -> list[str]:
    known = _SYNONYMS["columns"]
    names = [column.name.replace("_", " "), *column.aliases]
    names += known.get(f"{table.name} {column.name}", known.get(column.name, []))
    if column.name == "name":
        names += _SYNONYMS["tables"][table.name]
    subject = f"{column.name.removesuffix('_id')}s"
    if column.kind == "id" and subject in _SYNONYMS["tables"]:
        endings = ("id", "no", "number", "code", "uuid")
        names += [f"{noun} {ending}" for ending in endings for noun in _SYNONYMS["tables"][subject]]
        # Scraped listings have no id but their address on the web.
        names += ["id", "uuid", "slug", "url", "link"] if subject == table.name else _SYNONYMS["tables"][subject]
        if table.event_time and subject == "restaurants":  # A till may know a restaurant only by its name.
            names += [f"{noun} name" for noun in _SYNONYMS["tables"][subject]]
    return names


def _fit(values: Sequence[str], table: Table, column: Column, rows: int) -> float:
    """0 where the values cannot be this column's. A little more than 1 breaks a tie between names."""
    if not values:
        return 0
    texts = pa.array(values, pa.string())
    match column.kind:
        case "time" | "date":
            fitting = max(_readable(times.read_dates(texts, order)) for order in ("day-first", "month-first"))
        case "number" | "whole":
            low, high = column.bounds
            fitting = sum(low <= number <= high for number in numbers.read_numbers(texts).drop_null().to_pylist())
        case "score":
            fitting = _readable(numbers.read_scores(texts))
        case "count":
            fitting = _readable(numbers.read_counts(texts))
        case "amount":
            fitting = _readable(numbers.read_amounts(texts, decimal_commas=False))
        case "word" if column.name in ("active", "deleted"):
            return all(column.meaning(value) for value in set(values))
        case "word":
            return len(set(values)) <= _MOST_WORDS
        case "id":
            is_key = f"{column.name.removesuffix('_id')}s" == table.name
            if is_key and not table.event_time and len(set(values)) < _MOSTLY * rows:
                return 0
            return 1 + (1 if table.event_time else 10) * is_key * (
                len(set(values)) == rows and not any(" " in value for value in values)
            )
        case _ if column.name == "opening_hours":
            fitting = sum(map(is_readable, values))
        case _:
            fitting = sum(any(map(str.isalpha, value)) for value in values)
    listed = sum("," in value for value in values) if column.kind == "list" else 0
    return 1 + 10 * listed / len(values) if fitting >= _MOSTLY * len(values) else 0


def _readable(values: pa.Array) -> int:
    return int(len(values) - values.null_count)
