"""A commented settings file and an empty file for each input table."""

from importlib.resources import files
from pathlib import Path

from firstbite.config import FILE_NAME, TableMapping
from firstbite.ingest.files import find_files
from firstbite.ingest.tables import TABLES
from firstbite.store.folder import Folder


def write_templates(folder: Path) -> list[str]:
    """Returns what it wrote. It adds nothing beside a table that is already there, and overwrites nothing."""
    templates = {FILE_NAME: files("firstbite.ingest").joinpath(FILE_NAME).read_bytes()}
    for table in TABLES:
        if not find_files(Folder(folder), table, TableMapping()):
            templates[f"{table.name}.csv"] = (",".join(column.name for column in table.columns) + "\n").encode()
    return [name for name, data in templates.items() if Folder(folder).create(name, data)]
