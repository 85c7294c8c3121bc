"""Backslash escapes: Spark writes one before a quote in a cell, and Snowflake or MySQL one before a separator."""

import csv
import re
from itertools import islice

_SAMPLE = 200
_LONGEST_ROW = 50  # Lines.


def uses_backslash_escapes(block: str, separator: str, width: int) -> bool:
    """Whether more of the rows with a backslash are well formed that way. A path may also end in one."""
    if "\\" not in block:
        return False
    gain = 0
    for escape in islice(re.finditer(rf'\\["\n{re.escape(separator)}]', block), _SAMPLE):
        start = block.rfind("\n", 0, escape.start()) + 1
        lines = [f"{line}\n" for line in block[start : escape.end() + 20_000].split("\n")[:_LONGEST_ROW]]
        gain += _is_row(lines, separator, width, "\\") - _is_row(lines, separator, width, None)
    return gain > 0


def _is_row(lines: list[str], separator: str, width: int, escape: str | None) -> bool:
    try:
        return len(next(csv.reader(lines, delimiter=separator, escapechar=escape, strict=True))) == width
    except csv.Error:
        return False


def with_plain_backslashes_doubled(block: str, separator: str) -> str:
    r"""So that a parser keeps those that escape nothing, as in \N for null."""
    return re.sub(r"\\(.)", lambda escape: escape[0] if escape[1] in f'\\"{separator}' else f"\\{escape[0]}", block)
