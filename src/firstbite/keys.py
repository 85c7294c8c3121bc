"""A hash of all that a run's result depends on, so that finished work can be skipped."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from firstbite.ingest.files import input_fingerprint
from firstbite.night import Night
from firstbite.store.forgotten import forgotten

_PACKAGES = ("firstbite", "firstbite.expectations", "firstbite.jobs", "firstbite.models", "firstbite.sql")


def work_key(night: Night, *more: object) -> str:
    settings, people = night.settings.model_dump_json(), sorted(forgotten(night.files))
    parts = [input_fingerprint(night.input, night.settings), night.day, settings, people, _code(), *more]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _code() -> str:
    return hashlib.sha256(b"".join(data for name in _PACKAGES for data in _contents(files(name)))).hexdigest()


def _contents(folder: Traversable) -> Iterator[bytes]:
    for one in sorted(folder.iterdir(), key=lambda one: one.name):
        if one.name != "__pycache__":
            yield from _contents(one) if one.is_dir() else [one.read_bytes()]
