"""What the console keeps in the store, so that it outlives a restart and several consoles can share it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from firstbite.errors import NotReadyError
from firstbite.store.files import Files, city_key, folder_name

FOLDER = "private/console"
_LOCK = f"{FOLDER}/lock"
_WAIT_SECONDS = 30
_ABANDONED_SECONDS = 120


def new_id() -> str:
    """Returns a unique name that sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}"


def city_folder(kind: str, city: str) -> str:
    return f"{FOLDER}/{kind}/{folder_name(city_key(city))}"


def read_secret(store: Files) -> bytes:
    """Returns the store's random secret, which the first console makes."""
    store.create(f"{FOLDER}/secret", secrets.token_hex(32).encode())
    return store.read(f"{FOLDER}/secret")


@contextmanager
def exclusively(store: Files) -> Iterator[None]:
    """Lets one person at a time read, decide and write, across all the consoles of a store."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while not store.create(_LOCK, new_id().encode()):
        if 0 < store.last_written(_LOCK) < time.time() - _ABANDONED_SECONDS:  # Its console was killed.
            store.delete(_LOCK)
        elif time.monotonic() > deadline:
            raise NotReadyError("Someone else's change is still being saved. Go back, and try again in two minutes.")
        time.sleep(0.1)
    try:
        yield
    finally:
        store.delete(_LOCK)
