"""Temporary folders. They may hold gigabytes and people's rows, so a run also deletes those that a killed run left."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

_PREFIX = "firstbite-scratch-"
_SECONDS_TO_LOCK = 60  # A newer folder's run may not have taken its lock yet.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    for left in Path(gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # Its run still holds the lock, or it is another user's.
            if not left.is_symlink() and left.stat().st_mtime < time.time() - _SECONDS_TO_LOCK:
                with FileLock(left / "lock", blocking=False):
                    shutil.rmtree(left)
    with TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, "lock")):
        (own := Path(folder, "files")).mkdir()
        yield own
