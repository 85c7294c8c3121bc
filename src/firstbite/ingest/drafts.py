"""Writes guesses down as settings, so that a person can read them and a nightly run need not guess."""

import json
import re
from collections.abc import Iterator, Mapping

import pyarrow as pa

from firstbite.config import TableMapping, TableName
from firstbite.ingest import numbers, times
from firstbite.ingest.conventions import conventions
from firstbite.ingest.guesses import Guess
from firstbite.ingest.tables import Table
from firstbite.words import plain


def table_section(guess: Guess, file: str | None, constants: Mapping[str, str], advice: list[str]) -> Iterator[str]:
    """Yields the lines of [tables.NAME], and adds what a person must decide to `advice`."""
    title = f"tables.{guess.table.name}"
    yield f"\n[{title}]"
    if file:
        yield f"file = {_quoted(file)}"
    if constants:
        yield f"constants = {{ {', '.join(f'{name} = {_quoted(value)}' for name, value in constants.items())} }}"
    yield from _conventions(guess, advice)
    yield f"\n[{title}.columns]"
    used = {ours: guess.names(ours) for ours in guess.columns}
    for column in guess.table.columns:
        if (names := used.get(column.name)) is None:
            yield f'# {column.name} = ""'
        elif list(map(plain, names)) != [plain(column.name)]:
            yield f"{column.name} = {_quoted(names if len(names) > 1 else names[0])}"
    if unused := [name for name in guess.export.columns if not any(name in names for names in used.values())]:
        yield f"# Left out, because they fit no column or another fits better: {_quoted(unused)[1:-1]}"
    for column in guess.table.columns:
        if column.kind == "word" and column.name in guess.columns and (words := guess.unknown_words(column.name)):
            yield f"\n[{title}.values.{column.name}]  # Each is {column.choices}. Any other word sets its row aside."
            for theirs, ours in words.items():
                yield f"{_quoted(theirs)} = {_quoted(ours)}" if ours else f'# {_quoted(theirs)} = ""'
            if unknown := [theirs for theirs, ours in words.items() if not ours]:
                advice.append(f"Under [{title}.values.{column.name}], say what these mean: {_quoted(unknown)[1:-1]}.")
    if guess.table.name == "orders" and "rating" in guess.columns and (stars := _as_stars(guess)):
        yield f"\n[{title}.values.rating]  # They look like thumbs or marks out of 10. These are their stars."
        yield from (f"{_quoted(theirs)} = {_quoted(ours)}" for theirs, ours in stars.items())


def _conventions(guess: Guess, advice: list[str]) -> Iterator[str]:
    """From all the files together, since a night has only one at a time."""

    def sample(*kinds: str) -> pa.Array:
        names = [theirs for ours, theirs in guess.columns.items() if guess.table[ours].kind in kinds]
        return pa.array([cell for name in names for cell in guess.export.columns[name]], pa.string())

    signs, unclear = times.order_signs(sample("time", "date"))
    has_open_dates = unclear.null_count < len(unclear) or any(flags.true_count for flags in signs.values())
    if not has_open_dates and not len(sample("amount")):
        return
    kept = [
        column
        for column in guess.table.columns
        if column.name in guess.columns and column.kind in ("time", "date", "amount")
    ]
    table = Table(guess.table.name, tuple(kept))
    mapping = TableMapping(columns={column.name: guess.names(column.name) for column in kept})
    shown = conventions(guess.export.read(table, mapping), table, mapping)
    if shown.date_order:
        yield f'date_order = "{shown.date_order}"'
    elif has_open_dates:
        yield '# date_order = "day-first"  # Or "month-first". The dates do not show which.'
        advice.append(f"Under [tables.{table.name}], set date_order: the dates do not show whether the day is first.")
    if shown.decimal_mark:
        yield f'decimal_mark = "{shown.decimal_mark}"'
    elif shown.has_hundreds and len(numbers.mark_signs(sample("amount"))[1].drop_null()):
        yield 'decimal_mark = ","  # Beside prices in the hundreds, 1.200 is over a thousand.'
    if shown.portions:
        yield f"price_for = {min(shown.portions) if len(shown.portions) == 1 else 2}"


def _as_stars(guess: Guess) -> dict[str, str]:
    texts = sorted(set(guess.export.columns[guess.columns["rating"]]))
    read = zip(texts, numbers.read_numbers(pa.array(texts, pa.string())).to_pylist(), strict=True)
    ratings = {text: rating for text, rating in read if rating is not None}
    if set(ratings.values()) in ({0, 1}, {-1, 1}):
        return {text: "5" if rating == 1 else "1" for text, rating in ratings.items()}
    if sum(5 < rating <= 10 for rating in ratings.values()) > 2 and max(ratings.values()) <= 10:
        return {text: f"{max(rating / 2, rating > 0):g}" for text, rating in ratings.items()}
    return {}


def id_spellings(guesses: Mapping[TableName, Guess]) -> list[str]:
    """Returns lines for [input], where the orders' ids join a listing's only in another spelling."""
    lines = []
    for key in "user_id", "restaurant_id":
        listed, ordered = (
            set(guess.export.columns[guess.columns[key]]) if guess and key in guess.columns else set()
            for guess in (guesses.get("users" if key == "user_id" else "restaurants"), guesses.get("orders"))
        )
        in_orders = "upper-case" if ordered == set(map(str.upper, ordered)) else "lower-case"
        if any(re.fullmatch(r"\d+\.0*[1-9]\d*", text) for text in listed | ordered):
            lines.append(f'{key}s = "dotted"  # 7.0 is an id of its own, beside 7.1.')
        elif len(set(map(str.lower, listed)) & set(map(str.lower, ordered))) > len(listed & ordered):
            lines.append(f'{key}s = "{in_orders}"  # The files differ in letter case. Spell them as your requests do.')
        elif len({text.lstrip("0") for text in listed} & {text.lstrip("0") for text in ordered}) > len(
            listed & ordered
        ):
            lines.append(f'{key}s = "no-leading-zeros"  # Only some files have them. Requests must then have none.')
    return lines


def _quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
