"""Reads JSON lines, or one JSON array of objects, with DuckDB's parser."""

import os
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstbite.errors import RejectedError
from firstbite.ingest.cells import Cells, select
from firstbite.ingest.header import Header
from firstbite.ingest.text_files import BLOCK

MAX_JSON_ARRAY = 100_000_000  # Characters. Unlike lines, an array is held whole.
_ESCAPE = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")  # The last is half an emoji.


def read_json(text: IO[str], header: Header) -> Iterator[Cells]:
    line, has_keys = 1, False
    for records in json_records(text, header.where):
        keys, is_object = json_keys(records)
        problems = dict.fromkeys(pc.indices_nonzero(pc.invert(is_object)).to_pylist(), "the line is not a JSON object")
        records = pc.if_else(is_object, records, None) if problems else records
        places = header.locate(keys)
        paths = [f"/{keys[place].replace('~', '~0').replace('/', '~1')}" for place in places.values()]
        values = select("json_extract_string(cell, $paths)", records, paths=paths)[0] if paths else None
        columns = {field: pc.list_element(values, n) for n, field in enumerate(places)}
        for field, path in zip(places, paths, strict=True):
            if header.wanted[field].kind == "amount" or header.wanted[field].name == "seconds":
                # With a fourth decimal, the number 1.125 cannot be taken for thousands.
                (is_number,) = select("json_type(cell, $path) = 'DOUBLE'", records, path=path)
                padded = pc.replace_substring_regex(columns[field], r"\.\d{3}$", r"\00")
                columns[field] = pc.if_else(is_number, padded, columns[field])
        yield Cells(np.arange(len(records)) + line, columns, problems, is_json=True)
        line += len(records)
        has_keys = has_keys or bool(keys)
    if has_keys:  # Any one line may leave out a key.
        header.places([])
    elif not header.table.event_time and not text.seek(0, os.SEEK_END):  # A log may have a quiet day.
        raise header.empty_file()


def json_keys(records: pa.Array) -> tuple[list[str], pa.Array]:
    """Returns the keys that any record has, and which records are objects."""
    (keys,) = select("CASE WHEN starts_with(cell, '{') THEN try(json_keys(cell)) END", records)
    return [key for key in keys.flatten().unique().to_pylist() if key], keys.is_valid()


def json_records(text: IO[str], where: str) -> Iterator[pa.Array]:
    """Yields blocks of JSON texts: one for each line, or for each item where the file is one array."""
    is_array = text.read(1_000).lstrip().startswith("[")
    text.seek(0)
    if is_array:
        if len(whole := text.read(MAX_JSON_ARRAY + 1)) > MAX_JSON_ARRAY:
            raise RejectedError(
                f"{where} is a JSON array of over {MAX_JSON_ARRAY:,} characters. Write an object a line."
            )
        (items,) = select("try(json_extract(cell, '$[*]')::TEXT[])", pa.array([_parsable(whole)]))
        if items.null_count:
            raise RejectedError(f"{where} starts a JSON array that is cut off or damaged. Export it again.")
        yield items.flatten()
        return
    rows = 0
    while block := text.read(BLOCK):
        if len(rest := text.readline(BLOCK)) == BLOCK:
            row = rows + block.count("\n") + 1
            raise RejectedError(f"{where}, row {row} is over {BLOCK:,} characters long. Write an object a line.")
        lines = pa.array(_parsable(block + rest).split("\n"), pa.string())
        lines = pc.ascii_trim_whitespace(lines[:-1] if (rest or block).endswith("\n") else lines)
        yield pc.if_else(is_blank, "{}", lines) if (is_blank := pc.equal(lines, "")).true_count else lines
        rows += len(lines)


def _parsable(text: str) -> str:
    return _ESCAPE.sub(lambda escape: escape[1] or "?", text) if "\\" in text else text
