"""Finds files in the input that look like an optional table's, and that no table reads."""

import re
from collections.abc import Collection, Iterator

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.file_splits import header_names
from firstbite.ingest.files import is_data
from firstbite.ingest.lake_tables import DataFile
from firstbite.ingest.tables import USERS, Table
from firstbite.store.files import Files, Stamp
from firstbite.words import plain

_NAMES = {"users": "user|customer|client|consumer|member|profile", "starter_lists": "starter", "identities": "identit"}
_DIET = re.compile("diet|veg|foodpref")


def stray_files(
    source: Files, table: Table, mapping: TableMapping, taken: Collection[str], *, has_files: bool
) -> Iterator[RejectedError]:
    """Going on without users would show meat to vegetarians. Naming the table's `file` says that nothing is amiss."""
    if table.required or mapping.file or (has_files and table is not USERS):
        return
    for name in source.names(""):
        if re.search(_NAMES.get(table.name, table.name.removesuffix("s")), name.lower()):
            in_folder = {} if any(path.partition("/")[0] == name for path in taken) else source.walk(name)
            path = next((path for path in in_folder if is_data(path.split("/"))), None)
            if path and _fits(source, path, in_folder[path], table):
                yield RejectedError(
                    f"{source.where(path)} looks like the {table.name} table, but is not read. Move it into a folder "
                    f"{table.name}/ or out of the input, or say which `file` to read under [tables.{table.name}] in "
                    "firstbite.toml."
                )


def _fits(source: Files, path: str, stamp: Stamp, table: Table) -> bool:
    try:
        names = set(map(plain, header_names(source, path, DataFile(stamp))))
    except RejectedError:  # Only its name can tell.
        return plain(path).startswith(plain(table.name))
    if table is USERS:
        return any(map(_DIET.search, names))
    return all(plain(column.name) in names for column in table.columns if column.required)
