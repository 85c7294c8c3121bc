"""Finds a table's files in the input."""

import hashlib
import re
import uuid
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath

from firstbite.config import Settings, TableMapping
from firstbite.errors import UsageError
from firstbite.ingest.lake_tables import DELTA_LOG, DataFile, live_files
from firstbite.ingest.tables import TABLES, Table, with_companions
from firstbite.store.files import Files, Stamp
from firstbite.words import plain

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
# Any other file of a table's is read, or refused: a warehouse may give its parts any ending, or none.
_NOT_DATA = re.compile(
    r"^(readme|notes|licen[cs]e|changelog|schema|metadata|thumbs|desktop|success|done)(\.|$)|manifest|~$|_\$folder\$$"
    r"|\.(md|rst|pdf|docx?|html?|png|jpe?g|sql|py|ipynb|sh|toml|ya?ml|ini|log|lock|crc|md5|sha\d+|metadata|schema\.json"
    r"|done|ok|ready|bak|old|orig|swp|tmp|temp|part|partial|filepart|crdownload)$"
)


def find_files(source: Files, table: Table, mapping: TableMapping) -> dict[str, Stamp]:
    return {path: file.stamp for path, file in data_files(source, table, mapping).items()}


def data_files(source: Files, table: Table, mapping: TableMapping) -> dict[str, DataFile]:
    """NAME.csv and the like, and whatever lies under NAME/. Letter case does not matter."""
    if mapping.url:
        return {}
    if mapping.file:
        pattern = PurePosixPath(mapping.file.replace("\\", "/"))
        if pattern.is_absolute():
            raise UsageError(f"[tables.{table.name}] file is {pattern}. Give its path from the input folder.")
        matches = _matching(source, pattern.parts, mapping)
    else:
        names = [name for name in source.names("") if _is_named(name, table)]
        matches = {path: file for name in names for path, file in _matching(source, [name], mapping).items()}
    return dict(sorted(matches.items()))


def _is_named(name: str, table: Table) -> bool:
    stem, _, ending = re.sub(r"\.(gz|zst|bz2|xz|zip)$", "", name.lower()).replace(".snappy.", ".").partition(".")
    return plain(stem) == plain(table.name) and "." not in ending and is_data([name])


def input_fingerprint(source: Files, settings: Settings) -> str:
    """Changes whenever a table's file is added, changed or removed. No file is read. A database always has news."""
    if any(mapping.url for mapping in settings.tables.values()):
        return uuid.uuid4().hex
    stamps = [
        (table.name, path, file.stamp[:2], file.deleted, file.version)
        for table in with_companions(TABLES)
        for path, file in data_files(source, table, settings.tables.get(table.name, TableMapping())).items()
    ]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()


def is_data(parts: Sequence[str]) -> bool:
    """Spark's _temporary folders, hidden files, notes, checksums and unfinished uploads are not."""
    is_hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)
    return not (is_hidden or _NOT_DATA.search(parts[-1].lower()))


def _matching(source: Files, pattern: Sequence[str], mapping: TableMapping) -> dict[str, DataFile]:
    """Walks only what the pattern can match: the input folder may hold much else, even the store."""
    fixed = list(takewhile(lambda part: not set(part) & set("*?["), pattern))
    tops = ["/".join(fixed)]
    if wild := pattern[len(fixed) :]:
        tops = ["/".join([*fixed, name]) for name in source.names(tops[0]) if _fits(name, wild[0])]
    walked = {path: stamp for top in tops for path, stamp in source.walk(top).items()}
    taken = [path for path in walked if _takes(path.split("/"), pattern)]
    if any(path.endswith(".parquet") for path in taken):  # The pattern may point inside a lake table.
        for folder in ("/".join(fixed[:depth]) for depth in range(1, len(fixed) + bool(wild))):
            if {DELTA_LOG, "metadata"} & set(source.names(folder)):
                walked |= source.walk(folder)
    return live_files(source, taken, walked, mapping.iceberg_table)


def _fits(name: str, part: str) -> bool:
    return name == part or (fnmatchcase(name, part) and not name.startswith((".", "~$")))


def _takes(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the pattern names the file, or a folder in which the file is data."""
    if not pattern or not parts:
        return not pattern and (not parts or is_data(parts))
    if pattern[0] == "**":
        return any(_takes(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return _fits(parts[0], pattern[0]) and _takes(parts[1:], pattern[1:])
