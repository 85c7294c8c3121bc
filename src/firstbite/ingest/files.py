"""Finds a table's files in the input."""

import hashlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath

from firstbite.config import Settings, TableMapping
from firstbite.errors import UsageError
from firstbite.ingest.tables import TABLES, Table
from firstbite.store.files import Files, Stamp

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".jsonl", ".jsonl.gz", ".parquet", ".xlsx")


def find_files(source: Files, table: Table, mapping: TableMapping) -> dict[str, Stamp]:
    """NAME.csv and the like, and whatever lies under NAME/. Letter case does not matter."""
    if mapping.file:
        pattern = PurePosixPath(mapping.file.replace("\\", "/"))
        if pattern.is_absolute():
            raise UsageError(f"[tables.{table.name}] file is {pattern}. Give its path from the input folder.")
        found = _matching(source, pattern.parts)
    else:
        ours = {table.name + suffix for suffix in ("", *SUFFIXES)}
        names = [name for name in source.names("") if name.lower() in ours]
        found = {path: stamp for name in names for path, stamp in _matching(source, [name]).items()}
    return dict(sorted(found.items()))


def input_fingerprint(source: Files, settings: Settings) -> str:
    """Changes whenever a table's file is added, changed or removed. No file is read."""
    stamps = [
        (table.name, path, stamp.size, stamp.version)
        for table in TABLES
        for path, stamp in find_files(source, table, settings.tables.get(table.name, TableMapping())).items()
    ]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()


def is_data(parts: Sequence[str]) -> bool:
    """Spark's _temporary folders, hidden files and a spreadsheet's lock files are not."""
    return parts[-1].lower().endswith(SUFFIXES) and not any(part.startswith((".", "_", "~$")) for part in parts)


def _matching(source: Files, pattern: Sequence[str]) -> dict[str, Stamp]:
    """Walks only what the pattern can match: the input folder may hold much else, even the store."""
    fixed = list(takewhile(lambda part: not set(part) & set("*?["), pattern))
    tops = ["/".join(fixed)]
    if wild := pattern[len(fixed) :]:
        tops = ["/".join([*fixed, name]) for name in source.names(tops[0]) if _fits(name, wild[0])]
    return {path: stamp for top in tops for path, stamp in source.walk(top).items() if _takes(path.split("/"), pattern)}


def _fits(name: str, part: str) -> bool:
    return name == part or (fnmatchcase(name, part) and not name.startswith((".", "~$")))


def _takes(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the pattern names the file, or a folder in which the file is data."""
    if not pattern or not parts:
        return not pattern and (not parts or is_data(parts))
    if pattern[0] == "**":
        return any(_takes(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return _fits(parts[0], pattern[0]) and _takes(parts[1:], pattern[1:])
