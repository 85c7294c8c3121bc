"""Reads JSON lines, or one JSON array of objects."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np

from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells, written
from firstbite.ingest.header import Header
from firstbite.ingest.text_files import BLOCK

MAX_JSON_ARRAY = 100_000_000  # Characters. Unlike lines, an array is held whole.
_JSON_ROWS = 50_000


def read_json(text: IO[str], header: Header) -> Iterator[Cells]:
    records, line, seen, has_keys = json_records(text, header.where), 1, set[str](), False
    while batch := list(islice(records, _JSON_ROWS)):
        problems = {at: "the line is not a JSON object" for at, one in enumerate(batch) if not isinstance(one, dict)}
        objects = [one if isinstance(one, dict) else {} for one in batch]
        keys, columns = sorted({key for one in objects for key in one}), {}
        for name, place in header.found(keys).items():
            values = [one.get(keys[place]) for one in objects]
            problems |= {at: f"{name} holds an object, not a value" for at, one in enumerate(values) if _is_nested(one)}
            columns[name] = written([None if _is_nested(one) else one for one in values], header.table[name])
        yield Cells(np.arange(len(batch)) + line, columns, problems)
        line += len(batch)
        has_keys = has_keys or bool(keys)
        seen.update(keys[place] for place in header.found(keys).values())
    if has_keys:  # Any one line may leave out a key.
        header.places(sorted(seen))
    elif not header.table.event_time and not text.seek(0, os.SEEK_END):  # A log may have a quiet day.
        raise header.empty_file()


def json_records(text: IO[str], where: str) -> Iterator[object]:
    """One for each line, or for each item where the file is one array."""
    is_array = text.read(1_000).lstrip().startswith("[")
    text.seek(0)
    if is_array:
        if len(whole := text.read(MAX_JSON_ARRAY + 1)) > MAX_JSON_ARRAY:
            raise RejectedError(
                f"{where} is a JSON array of over {MAX_JSON_ARRAY:,} characters. Write an object a line."
            )
        if isinstance(items := _json(whole), list):
            yield from items
            return
        raise RejectedError(f"{where} starts a JSON array that is cut off or damaged. Export it again.")
    for number, line in enumerate(iter(lambda: text.readline(BLOCK + 1), ""), 1):
        if len(line) > BLOCK:
            raise RejectedError(f"{where}, row {number} is over {BLOCK:,} characters long. Write an object a line.")
        yield _json(line.strip() or "{}")


_DECODER = json.JSONDecoder(parse_int=str)


def _json(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except ValueError, RecursionError:
        return None


def _is_nested(value: object) -> bool:
    """An address or a customer given whole may hold anything."""
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(one, dict | list) for one in value))
