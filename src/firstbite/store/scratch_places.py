"""Where this store's runs keep their scratch folders, so that `forget` finds a killed run's whatever its own TMPDIR."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from firstbite.scratch import default_parent, delete_abandoned
from firstbite.store.files import Files

_FOLDER = "private/scratch-places"


def record_scratch_places(files: Files, parents: Iterable[Path]) -> None:
    for parent in map(os.fsencode, parents):
        if not files.exists(path := f"{_FOLDER}/{hashlib.sha256(parent).hexdigest()[:16]}"):
            files.write(path, parent)


def delete_abandoned_scratch(files: Files) -> None:
    recorded = {Path(os.fsdecode(files.read(f"{_FOLDER}/{name}"))) for name in files.names(_FOLDER)}
    for parent in {default_parent(), *recorded}:
        delete_abandoned(parent)
