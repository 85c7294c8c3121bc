"""A hash of all that a run's result depends on, so that finished work can be skipped."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from firstbite.ingest.files import input_fingerprint
from firstbite.pipeline.context import RunContext
from firstbite.store.forgotten import forgotten

_PACKAGES = ("firstbite", "firstbite.expectations", "firstbite.jobs", "firstbite.sql")


def fingerprint(context: RunContext, *more: object) -> str:
    settings, people = context.settings.model_dump_json(), sorted(forgotten(context.store))
    parts = [input_fingerprint(context.input, context.settings), context.day, settings, people, _code(), *more]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def _code() -> str:
    return hashlib.sha256(b"".join(data for name in _PACKAGES for data in _contents(files(name)))).hexdigest()


def _contents(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name != "__pycache__":
            yield from _contents(entry) if entry.is_dir() else [entry.read_bytes()]
