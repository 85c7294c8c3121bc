"""Reads an Iceberg table from its folder, with PyIceberg."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, Never

import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import (
    ForbiddenError,
    NoSuchNamespaceError,
    NoSuchTableError,
    NotInstalledError,
    UnauthorizedError,
    ValidationError,
)
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files
from pyiceberg.serializers import FromByteStream
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.metadata import TableMetadata

from firstbite.errors import NotReadyError, RejectedError, UnreachableError, UsageError
from firstbite.ingest.header import Header
from firstbite.ingest.lake_tables import DataFile
from firstbite.store.files import Files, Stamp

_VERSION = re.compile(r"metadata/v?(\d*)[^/]*\.metadata\.json")


class _FolderIO(FileIO):
    """The metadata names files by where they were written. This looks in the table's folder, and nowhere else."""

    def __init__(self, source: Files, root: str, location: str) -> None:
        super().__init__()
        self._source, self._root, self._location = source, root, _bare(location).rstrip("/") + "/"

    def path(self, location: str) -> str:
        if not _bare(location).startswith(self._location) or "/../" in location:
            raise RejectedError(
                f"The Iceberg table {self._source.where(self._root)} has files outside its folder, such as {location}. "
                "Rewrite its data files, or export it as Parquet."
            )
        return self._root + _bare(location).removeprefix(self._location)

    def new_input(self, location: str) -> Any:
        return _Input(self._source, self.path(location), location)

    def new_output(self, location: Any) -> Never:
        raise PermissionError(location)

    delete = new_output


class _Input:
    def __init__(self, source: Files, path: str, location: str) -> None:
        self._source, self._path, self.location = source, path, location

    def open(self, seekable: bool = True) -> Any:
        return self._source.open(self._path)


def _bare(location: str) -> str:
    return re.sub(r"^\w+:/+|^/+", "", location)


def _current_metadata(source: Files, root: str, walked: Collection[str], catalog_name: str | None) -> str:
    """A commit that lost a race leaves its metadata file behind, and only the catalog knows which one won."""
    versions = {
        path: int(match[1] or 0)
        for path in walked
        if path.startswith(root) and (match := _VERSION.fullmatch(path.removeprefix(root)))
    }
    if catalog_name:
        if (path := f"{root}metadata/{_ask_catalog(catalog_name).rpartition('/')[2]}") not in versions:
            raise NotReadyError(
                f"{source.where(path)} is not there, though the catalog says that it is current for {catalog_name}. "
                "Check that the folder is that table's, or run it again."
            )
        return path
    latest = max(versions.values())
    newest, *rivals = (path for path, version in versions.items() if version == latest)
    if rivals:
        raise RejectedError(
            f"The Iceberg table {source.where(root)} has several metadata files of its newest version. To have its "
            'catalog say which is current, set iceberg_table = "CATALOG.NAMESPACE.TABLE" for it in firstbite.toml.'
        )
    return newest


def _ask_catalog(name: str) -> str:
    """The library's own message may hold the catalog's address and password, so only its kind is told."""
    catalog, _, table = name.partition(".")
    try:
        return load_catalog(catalog).load_table(table).metadata_location
    except (
        ValueError,
        NoSuchTableError,
        NoSuchNamespaceError,
        NotInstalledError,
        UnauthorizedError,
        ForbiddenError,
    ) as error:
        raise UsageError(
            f"The catalog {catalog} does not give the table {table} ({type(error).__name__}). Check iceberg_table, and "
            "that PyIceberg has this catalog's settings and extras."
        ) from None
    except Exception as error:  # Each kind of catalog has its own client, and its errors.
        raise UnreachableError(f"The catalog {catalog} does not answer ({type(error).__name__}). Try later.") from None


def iceberg_files(
    source: Files, root: str, walked: Mapping[str, Stamp], catalog_name: str | None
) -> dict[str, DataFile]:
    """Returns the data files of the table's current snapshot."""
    newest = _current_metadata(source, root, walked, catalog_name)
    try:
        with source.open(newest) as stream:
            packed = pa.CompressedInputStream(stream, "gzip") if newest.endswith(".gz.metadata.json") else stream
            metadata = FromByteStream.table_metadata(packed)
        io = _FolderIO(source, root, metadata.location)
        tasks = list(DataScan(metadata, io).plan_files())
    except (ValidationError, ValueError, EOFError, OSError, NotImplementedError) as error:
        raise RejectedError(
            f"The Iceberg table {source.where(root)} cannot be read ({str(error)[:200]}). Copy it whole, or compact it."
        ) from None
    # Each split is sent to a worker, and needs none of the table's history.
    metadata = metadata.model_copy(update={"snapshots": [], "snapshot_log": [], "metadata_log": []})
    return {
        (path := io.path(task.file.file_path)): DataFile(
            walked[path],
            lake_table=root,
            version=f"{metadata.current_schema_id} {sorted(file.file_path for file in task.delete_files)}",
            scan=partial(_batches, metadata, io, task),
        )
        for task in tasks
    }


def _batches(metadata: TableMetadata, io: FileIO, task: FileScanTask, header: Header) -> Iterator[pa.RecordBatch]:
    names = [column.name for column in metadata.schema().columns]
    schema = metadata.schema().select(*{names[place] for place in header.places(names).values()})
    # The public method holds a whole file's rows at once.
    scan = ArrowScan(metadata, io, schema, AlwaysTrue())
    return scan._record_batches_from_scan_tasks_and_deletes([task], _read_all_delete_files(io, [task]))
