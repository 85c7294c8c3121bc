"""Erases the forgotten from the store. This is the one exception to immutability.

Each release that holds them gets a scrubbed successor, which is read back and then takes its place in the log. Only
then do the originals go. Any failure of the store stops the work where it is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

import pyarrow as pa

from firstbite.config import TableName
from firstbite.errors import MissingError
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.erase_tables import RowFilter, erase_tables, mark_linked_guests
from firstbite.store.files import Files
from firstbite.store.forgotten import add_forgotten_guests, digest, forgotten
from firstbite.store.formats import FileRef, Manifest, ReleaseRef, UserBuckets, parse
from firstbite.store.parquet import from_parquet, to_parquet
from firstbite.store.releases import all_files, read_manifest, stage_release
from firstbite.store.user_buckets import INDEX, PERSONAL_TABLES, may_hold, read_buckets, write_bucket


@dataclass
class Erased:
    releases: int = 0
    table_rows: int = 0
    damaged: set[str] = field(default_factory=set)  # Releases that have no successor, and were scrubbed where they lie.
    unreadable: list[str] = field(default_factory=list)  # Damaged files, which may still hold the forgotten.


def erase(files: Files, user_ids: Sequence[str] = ()) -> Erased:
    """Safe to repeat, which also finishes a call that was killed. Given `user_ids`, it reads only their buckets."""
    guests = mark_linked_guests(files)
    eraser = _Eraser(files, [*user_ids, *guests] if user_ids else ())
    for city in published_cities(files):
        CityLog(files, city).replace(eraser.successor)
    tables = erase_tables(files)
    eraser.erased.table_rows = sum(tables.rows[name] for name in get_args(TableName))  # Not the daily facts'.
    eraser.erased.unreadable += tables.unreadable
    eraser.delete_originals()
    return eraser.erased


def erase_guests(files: Files, anonymous_ids: Iterable[str]) -> None:
    """Forgets guests whose link to a forgotten account came only after `forget`."""
    marks = forgotten(files)
    if new := [guest for guest in anonymous_ids if digest(guest) not in marks]:
        add_forgotten_guests(files, new)
        erase(files)


class _DamagedError(Exception):
    """A file of a release is proven to be gone, or to have other bytes than it had."""


class _Eraser:
    def __init__(self, files: Files, user_ids: Sequence[str]) -> None:
        self._user_ids = user_ids
        self._files, self._without_them, self.erased = files, RowFilter(files), Erased()
        self._scrubbed: dict[FileRef, FileRef] = {}  # Releases share buckets.
        self._replaced: set[str] = set()  # The originals' manifests.

    def successor(self, release: ReleaseRef) -> ReleaseRef:
        try:
            return self._successor(release)
        except _DamagedError:
            self.erased.damaged.add(release.release_id)
            return release

    def _successor(self, release: ReleaseRef) -> ReleaseRef:
        manifest = parse(Manifest, self._original(release.manifest), release.manifest.path)
        if INDEX in manifest.files:
            self._original(manifest.files[INDEX])
        buckets = read_buckets(self._files, manifest)
        tables = {
            table: [file and self._scrubbed_bucket(file, table, n, len(files)) for n, file in enumerate(files)]
            for table, files in buckets.tables.items()
        }
        if tables == buckets.tables:
            return release
        for table, (file, *_) in tables.items():  # An earlier firstbite's tables lie in the folder that is to go.
            if file and file.path.startswith("personal/releases/"):
                tables[table] = [self._write_bucket(table, 0, 1, self._original(file))]
        public = {name: file for name, file in manifest.files.items() if file.path.startswith("public/")}
        staged = stage_release(
            self._files,
            city=manifest.city,
            day=manifest.date,
            totals=manifest.totals,
            model=manifest.model,
            public={name: self._original(file) for name, file in public.items()},
            buckets=UserBuckets(tables=tables),
        )
        for file in read_manifest(self._files, staged).files.values():
            file.read(self._files)
        self._replaced.add(release.manifest.path)
        self.erased.releases = len(self._replaced)
        return staged.model_copy(update={"rolled_back": release.rolled_back})

    def _original(self, file: FileRef) -> bytes:
        for _ in range(2):  # One bad read is no proof.
            try:
                if FileRef.of(file.path, data := self._files.read(file.path)).sha256 == file.sha256:
                    return data
            except MissingError:
                if self._files.exists(file.path):
                    raise
        raise _DamagedError

    def _scrubbed_bucket(self, file: FileRef, table: str, bucket: int, count: int) -> FileRef:
        if not self._may_hold(file.path):
            return file
        if file not in self._scrubbed:
            scrubbed = self._scrub(data := self._original(file))
            self._scrubbed[file] = file if scrubbed == data else self._write_bucket(table, bucket, count, scrubbed)
        return self._scrubbed[file]

    def _write_bucket(self, table: str, bucket: int, count: int, data: bytes) -> FileRef:
        (file := write_bucket(self._files, table, bucket, count, data)).read(self._files)
        return file

    def _may_hold(self, path: str) -> bool:
        return not self._user_ids or may_hold(path, self._user_ids)

    def _scrub_in_place(self, path: str) -> None:
        if (rows := self._read(path)) is not None and len(kept := self._without_them(rows)) < len(rows):
            self._files.write(path, to_parquet(kept))

    def delete_originals(self) -> None:
        """With them goes every other personal file that holds the forgotten, such as those of a blocked release."""
        stored = set(filter(self._may_hold, self._files.walk("personal")))
        # Read afresh: a run may have published an original meanwhile. It needs the files, to erase them itself.
        kept = [
            release
            for city in published_cities(self._files)
            for release in CityLog(self._files, city).current().releases
        ]
        for release in kept:
            if release.release_id not in self.erased.damaged:
                stored -= {file.path for file in all_files(self._files, read_manifest(self._files, release))}
        for path in sorted(stored):
            folder = path.split("/")[-2]
            if folder in self.erased.damaged or (folder in PERSONAL_TABLES and self.erased.damaged):
                self._scrub_in_place(path)
            elif (rows := self._read(path)) is not None and len(self._without_them(rows)) < len(rows):
                self._files.delete(path)
        for path in self._replaced - {release.manifest.path for release in kept}:
            folder = path.rpartition("/")[0]
            self._files.delete(folder)
            self._files.delete(folder.replace("public/", "personal/", 1))

    def _read(self, path: str) -> pa.Table | None:
        if path.rpartition("/")[2].startswith("."):  # A draft. A write that is still under way makes another.
            self._files.delete(path)
        elif path.endswith(".parquet"):
            try:
                return from_parquet(self._files.read(path))
            except MissingError:
                if self._files.exists(path):  # Or else another run has just pruned it.
                    raise
            except pa.ArrowException, OSError:
                self.erased.unreadable.append(path)
        return None

    def _scrub(self, data: bytes) -> bytes:
        kept = self._without_them(rows := from_parquet(data))
        return data if len(kept) == len(rows) else to_parquet(kept)
