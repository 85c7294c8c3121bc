"""Who has asked to be forgotten. The store keeps only a hash of each id, one empty file a person."""

import hashlib

from firstbite.store.files import Files

_FOLDER = "private/forgotten"


def digest(user_id: str) -> str:
    return hashlib.sha256(user_id.encode()).hexdigest()


def forgotten(files: Files) -> frozenset[str]:
    return frozenset(files.names(_FOLDER))


def add_forgotten(files: Files, user_id: str) -> None:
    files.write(f"{_FOLDER}/{digest(user_id)}", b"")
