"""Folders that are more than their files: a lake table's log says which count, and a Hive path holds columns."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import unquote

from firstbite.config import TableMapping
from firstbite.errors import RejectedError
from firstbite.ingest.tables import Table
from firstbite.store.files import Files
from firstbite.words import plain

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
DELTA_LOG = "_delta_log"
_LOGS = {
    "Delta": re.compile(rf"(|.*/){DELTA_LOG}/"),
    "Iceberg": re.compile(r"(|.*/)metadata/[^/]*\.metadata\.json(\.gz)?$"),
    "Hudi": re.compile(r"(|.*/)\.hoodie/"),
}


def live_files(source: Files, paths: Collection[str], walked: Collection[str]) -> list[str]:
    """Without the files that a lake table has replaced or deleted, which stay in its folder until a vacuum."""
    live = list(paths)
    for kind, log in _LOGS.items():
        for root in sorted({found[1] for path in walked if (found := log.match(path))}):
            if not any(path.startswith(root) for path in live):
                continue
            if kind != "Delta":
                raise RejectedError(
                    f"{source.where(root)} is a table of {kind}'s, whose files include deleted rows. Export it as "
                    "Parquet, or as a Delta table."
                )
            own = _delta_files(source.where(root))
            live = [path for path in live if not path.startswith(root) or path.removeprefix(root) in own]
            if missing := sorted(path for path in own if root + path not in walked):
                raise RejectedError(f"The Delta table {source.where(root)} lacks its file {missing[0]}. Copy it whole.")
    return live


def _delta_files(url: str) -> set[str]:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(url, storage_options={"allow_http": "true"})  # Only an http:// endpoint of the user's own.
        is_renamed = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        has_vectors = "deletionVectors" in (table.protocol().reader_features or ())
        if is_renamed or (has_vectors and table.deletion_vectors().read_all().num_rows):
            raise RejectedError(
                f"The Delta table {url} uses deletion vectors or column mapping, so its files are not its rows. "
                "Export it as Parquet."
            )
        return {unquote(path) for path in table.get_add_actions().column("path").to_pylist()}
    except (DeltaError, OSError) as error:
        raise RejectedError(f"The log of the Delta table {url} cannot be read ({error}). Copy it whole.") from None


def partition_values(path: str) -> Mapping[str, str]:
    """From folders such as city=Pune."""
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): "" if value == NO_VALUE else unquote(value) for name, value in pairs}


def with_partition_values(mapping: TableMapping, table: Table, path: str) -> TableMapping:
    """They stand in for columns that the file lacks, as the mapping's own constants do."""
    theirs = {plain(name): value for name, value in partition_values(path).items()}
    ours = {
        column.name: theirs[plain(name)]
        for column in table.columns
        for name in mapping.names(column.name)
        if plain(name) in theirs
    }
    return mapping.model_copy(update={"constants": ours | mapping.constants}) if ours else mapping
