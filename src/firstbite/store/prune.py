"""Deletes the files that nothing refers to any more."""

import time

from firstbite.errors import StoreError
from firstbite.store import reports, runs
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.files import Files
from firstbite.store.model_log import ModelLog
from firstbite.store.releases import all_files, read_manifest
from firstbite.store.user_buckets import PERSONAL_TABLES

GRACE_HOURS = 24.0  # Longer than any run, whose staged files are not in the log yet.
_RUNS_KEPT = 30  # For each city, since under Airflow each has runs of its own.


def prune(files: Files, grace_hours: float = GRACE_HOURS, *, dry_run: bool = False) -> list[str]:
    """Returns what it deleted. If any log or manifest cannot be read, it raises and deletes nothing."""
    from firstbite.store.lake.vacuum import dead_files  # It loads Arrow, which `status` and --help do without.

    in_use = _paths_in_use(files)
    spared = in_use | {path.rpartition("/")[0] for path in in_use}
    folders = ["public/models", "private/work"]
    for releases in ("public/releases", "personal/releases"):
        folders += [f"{releases}/{city}" for city in files.names(releases)]
    unused = [path for folder in folders for name in files.names(folder) if (path := f"{folder}/{name}") not in spared]
    kept = _RUNS_KEPT * max(1, len(published_cities(files)))
    unused += [f"{runs.FOLDER}/{name}" for name in files.names(runs.FOLDER)[:-kept]]
    unused += reports.outdated_reports(files)

    written_at = {path: files.last_written(path) for path in unused}
    for table in PERSONAL_TABLES:  # One listing dates all of a table's many buckets.
        stamps = files.walk(f"personal/{table}")
        written_at |= {path: stamp.written_at for path, stamp in stamps.items() if path not in in_use}
    deleted = [path for path, moment in written_at.items() if moment <= time.time() - grace_hours * 3600]
    for path in () if dry_run else deleted:
        files.delete(path)
    dead = dead_files(files, grace_hours)
    for path in () if dry_run else dead:
        files.delete(path)
    return deleted + dead


def _paths_in_use(files: Files) -> set[str]:
    models, cities = ModelLog(files), [CityLog(files, city) for city in published_cities(files)]
    for damage in (models.read().damage, *(city.read().damage for city in cities)):
        if damage:  # The entry may have been all that refers to a release or a model.
            raise StoreError(damage)
    used = {file.path for attempt in models.attempts() if attempt.model for file in attempt.model.files.values()}
    for city in cities:
        for release in city.current().releases:
            used.update(file.path for file in (release.manifest, *all_files(files, read_manifest(files, release))))
    return used
