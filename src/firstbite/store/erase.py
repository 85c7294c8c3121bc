"""Erases the forgotten from the store. This is the one exception to immutability.

Each release that holds them gets a scrubbed successor, which takes its place in the log. Then the originals go.
"""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.files import Files
from firstbite.store.forgotten import digest, forgotten
from firstbite.store.formats import FileRef, ReleaseRef
from firstbite.store.parquet import from_parquet, to_parquet
from firstbite.store.releases import read_manifest, stage_release, write_profiles

_COPIES = ("private/cache", "private/work")  # Made from the input again whenever they are missing.


@dataclass
class Erased:
    releases: int = 0
    table_rows: int = 0
    damaged: set[str] = field(default_factory=set)  # Releases that could only lose their personal files.


def erase(files: Files) -> Erased:
    """Safe to repeat, which also finishes a call that was killed."""
    eraser = _Eraser(files)
    for city in published_cities(files):
        CityLog(files, city).replace(eraser.successor)
    for folder in _COPIES:
        files.delete(folder)
    for path in files.walk("private/tables"):
        eraser.scrub_table(path)
    eraser.delete_originals()
    return eraser.erased


class _Eraser:
    def __init__(self, files: Files) -> None:
        self._files, self._digests, self.erased = files, forgotten(files), Erased()
        self._is_forgotten: dict[str, bool] = {}
        self._profiles: dict[str, FileRef] = {}
        self._clean: set[str] = set()
        self._replaced: set[str] = set()  # The originals' manifests.

    def successor(self, release: ReleaseRef) -> ReleaseRef:
        try:
            return self._successor(release)
        except StoreError as error:
            if isinstance(error.__cause__, OSError) and not isinstance(error.__cause__, FileNotFoundError):
                raise  # A full disk says nothing about the release.
            self.erased.damaged.add(release.release_id)
            return release

    def _successor(self, release: ReleaseRef) -> ReleaseRef:
        manifest = read_manifest(self._files, release)
        refs = dict(manifest.files)
        old_profiles = refs.pop("profiles.parquet")
        profiles = self._scrubbed_profiles(old_profiles)
        personal = {name: ref.read(self._files) for name, ref in refs.items() if ref.path.startswith("personal/")}
        scrubbed = {name: self._scrub(data) for name, data in personal.items()}
        successor = release
        if scrubbed != personal or profiles != old_profiles:
            staged = stage_release(
                self._files,
                city=manifest.city,
                day=manifest.date,
                totals=manifest.totals,
                model=manifest.model,
                profiles=profiles,
                public={name: ref.read(self._files) for name, ref in refs.items() if name not in personal},
                personal=scrubbed,
            )
            successor = staged.model_copy(update={"rolled_back": release.rolled_back})
            self._replaced.add(release.manifest.path)
            self.erased.releases = len(self._replaced)
        self._clean |= {ref.path for ref in read_manifest(self._files, successor).files.values()}
        return successor

    def _scrubbed_profiles(self, profiles: FileRef) -> FileRef:
        if profiles.path not in self._profiles:
            scrubbed = self._scrub(data := profiles.read(self._files))
            self._profiles[profiles.path] = profiles if scrubbed == data else write_profiles(self._files, scrubbed)
        return self._profiles[profiles.path]

    def scrub_table(self, path: str) -> None:
        if not path.endswith((".parquet", ".json")):  # A draft. A write that is still under way makes another.
            self._files.delete(path)
        elif path.endswith(".parquet") and (rows := self._read(path)) is not None:
            kept = self._without_them(rows)
            if len(kept) < len(rows):
                # Without its checksum, the next night writes the part afresh.
                self._files.write(path, to_parquet(kept.replace_schema_metadata()))
                self.erased.table_rows += len(rows) - len(kept)

    def delete_originals(self) -> None:
        """With them goes every other personal file that holds the forgotten, such as those of a blocked release."""
        for path in self._files.walk("personal").keys() - self._clean:
            if (rows := self._read(path)) is not None and len(self._without_them(rows)) < len(rows):
                self._files.delete(path)
        logs = (CityLog(self._files, city).current() for city in published_cities(self._files))
        # A run may have published an original again meanwhile.
        for path in self._replaced - {release.manifest.path for entry in logs for release in entry.releases}:
            folder = path.rpartition("/")[0]
            self._files.delete(folder)
            self._files.delete(folder.replace("public/", "personal/", 1))

    def _read(self, path: str) -> pa.Table | None:
        """A file that cannot be read cannot be shown to be clean, so it goes."""
        if not self._files.exists(path):
            return None
        try:
            return from_parquet(self._files.read(path))
        except pa.ArrowException, OSError:
            self._files.delete(path)
            return None

    def _scrub(self, data: bytes) -> bytes:
        kept = self._without_them(rows := from_parquet(data))
        return data if len(kept) == len(rows) else to_parquet(kept)

    def _without_them(self, rows: pa.Table) -> pa.Table:
        if "user_id" not in rows.column_names:
            return rows
        users = rows["user_id"].drop_null().unique().to_pylist()
        self._is_forgotten |= {user: digest(user) in self._digests for user in users if user not in self._is_forgotten}
        theirs = pa.array([user for user in users if self._is_forgotten[user]], pa.string())
        return rows.filter(pc.invert(pc.is_in(rows["user_id"], theirs)))
