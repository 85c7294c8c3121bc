"""Folders that are more than their files: a lake table's log says which rows count, and a Hive path holds columns."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from firstbite.errors import RejectedError
from firstbite.ingest.header import Header
from firstbite.store.files import Files, Stamp

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
DELTA_LOG = "_delta_log"
_LOGS = {
    "Delta": re.compile(rf"(|.*/){DELTA_LOG}/"),
    "Iceberg": re.compile(r"(|.*/)metadata/[^/]*\.metadata\.json$"),
    "Hudi": re.compile(r"(|.*/)\.hoodie/"),
}


@dataclass(frozen=True)
class DataFile:
    """A file, with what its path or its table's log adds to it."""

    stamp: Stamp
    partition: Mapping[str, str] = field(default_factory=dict)
    lake_table: str = ""  # The folder of the table that it belongs to.
    names: Mapping[str, str] = field(default_factory=dict)  # Of the columns, where the file has other ones.
    deleted: bytes = b""  # A bit for each row.
    version: str = ""  # Changes with all else that bears on its rows.
    scan: Callable[[Header], Iterator[pa.RecordBatch]] | None = None  # Where the table's own library reads it.


def live_files(
    source: Files, paths: Collection[str], walked: Mapping[str, Stamp], iceberg_table: str | None = None
) -> dict[str, DataFile]:
    """Leaves out the files that a lake table has replaced or deleted, which stay in its folder until a vacuum."""
    live = {path: DataFile(walked[path], partition_values(path)) for path in paths}
    for kind, log in _LOGS.items():
        for root in sorted({match[1] for path in walked if (match := log.match(path))}):
            if not any(path.startswith(root) for path in live):
                continue
            if kind == "Hudi":
                raise RejectedError(f"{source.where(root)} is a Hudi table, which is not read. Export it as Parquet.")
            try:
                if kind == "Delta":
                    current = _delta_files(source, root, walked)
                else:
                    from firstbite.ingest.iceberg import iceberg_files

                    current = iceberg_files(source, root, walked, iceberg_table)
            except KeyError as error:
                raise RejectedError(f"The {kind} table {source.where(root)} lacks {error}. Copy it whole.") from None
            live = {
                path: current.get(path, file)
                for path, file in live.items()
                if path in current or not path.startswith(root)
            }
    return live


def _delta_files(source: Files, root: str, walked: Mapping[str, Stamp]) -> dict[str, DataFile]:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    url = source.where(root)
    try:
        table = DeltaTable(url, storage_options={"allow_http": "true"})  # Only an http:// endpoint of the user's own.
        names = {
            physical: column.name
            for column in table.schema().fields
            if (physical := column.metadata.get("delta.columnMapping.physicalName"))
        }
        has_vectors = "deletionVectors" in (table.protocol().reader_features or ())
        deleted = {
            unquote(path.as_py()).rpartition("/")[2]: np.packbits(~kept.values.to_numpy(zero_copy_only=False)).tobytes()
            for batch in (pa.RecordBatchReader.from_stream(table.deletion_vectors()) if has_vectors else ())
            for path, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
        }
        actions = pa.table(table.get_add_actions(flatten=True))
    except (DeltaError, OSError) as error:
        raise RejectedError(f"The log of the Delta table {url} cannot be read ({error}). Copy it whole.") from None
    files = {}
    for action in actions.select(
        [name for name in actions.column_names if re.match(r"path$|partition\.", name)]
    ).to_pylist():
        path = root + unquote(action.pop("path"))
        values = {
            name.removeprefix("partition."): "" if value is None else str(value) for name, value in action.items()
        }
        partition = partition_values(root) | {names.get(name, name): value for name, value in values.items()}
        files[path] = DataFile(walked[path], partition, root, names, deleted.get(path.rpartition("/")[2], b""))
    return files


def partition_values(path: str) -> dict[str, str]:
    """From folders such as city=Pune."""
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): "" if value == NO_VALUE else unquote(value) for name, value in pairs}
