"""Temporary folders. They may hold gigabytes and people's rows, so a run also deletes those that a killed run left."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

_PREFIX = "firstbite-scratch-"
_SECONDS_TO_LOCK = 60


def default_parent() -> Path:
    return Path(gettempdir())


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    delete_abandoned(parent := parent or default_parent())
    with (
        TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder,
        FileLock(Path(folder, "lock"), thread_local=False),  # Another thread may be the one to leave it.
    ):
        (contents := Path(folder, "files")).mkdir()
        try:
            yield contents
        finally:
            shutil.rmtree(contents, ignore_errors=True)  # While the lock still keeps other runs from doing the same.


def delete_abandoned(parent: Path) -> None:
    for left in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # Its run still holds the lock, or it is another user's.
            # A run makes `files` once it has the lock. Until then the folder is empty, and can wait.
            was_locked = (left / "files").exists() or left.stat().st_mtime < time.time() - _SECONDS_TO_LOCK
            if was_locked and not left.is_symlink():
                with FileLock(left / "lock", blocking=False):
                    shutil.rmtree(left)
