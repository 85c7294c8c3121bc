"""Who has asked to be forgotten: one empty file a person, named by a keyed hash of their id.

Whoever can list the store sees the names. Without the key, they cannot test a guess at an id against them.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterable
from typing import Self

from firstbite.errors import StoreError
from firstbite.store.files import Files

_FOLDER = "private/forgotten"
_GUESTS = "private/forgotten_guests"  # The anonymous ids that they had before signing in.
_KEY = "private/keys/forgotten"
_UNKEYED = re.compile("[0-9a-f]{64}")  # The bare digest, as version 0.1 stored it.
_KEYED = re.compile("[0-9a-f]{8}-[0-9a-f]{64}")


def digest(user_id: str) -> str:
    """What a mark is made from, so that a bare digest can be keyed without knowing its id. It is never stored."""
    return hashlib.sha256(user_id.encode()).hexdigest()


class Forgotten(frozenset[str]):
    """The marks, which are safe to store. Ask it `digest(user_id) in forgotten`: a plain copy lacks the key."""

    _key: bytes | None
    _guests: frozenset[str]  # Not part of the set, so that a run which comes upon one need not start again.

    def __new__(cls, marks: Iterable[str], key: bytes | None = None, guests: Iterable[str] = ()) -> Self:
        self = super().__new__(cls, marks)
        self._key, self._guests = key, frozenset(guests)
        return self

    def __contains__(self, user_digest: object) -> bool:
        mark = _mark(self._key, str(user_digest)) if self._key else user_digest
        return super().__contains__(mark) or mark in self._guests


def forgotten(files: Files) -> Forgotten:
    names = files.names(_FOLDER)
    keyed, unkeyed = list(filter(_KEYED.fullmatch, names)), list(filter(_UNKEYED.fullmatch, names))
    if not keyed:
        return Forgotten(unkeyed)
    key = _read_key(files, keyed)
    return Forgotten([*keyed, *(_mark(key, name) for name in unkeyed)], key, files.names(_GUESTS))


def add_forgotten(files: Files, user_id: str) -> None:
    _add_marks(files, [digest(user_id)])


def add_forgotten_guests(files: Files, anonymous_ids: Iterable[str]) -> None:
    _add_marks(files, map(digest, anonymous_ids), _GUESTS)


def key_bare_digests(files: Files) -> None:
    if unkeyed := list(filter(_UNKEYED.fullmatch, files.names(_FOLDER))):
        _add_marks(files, unkeyed)
        for name in unkeyed:
            files.delete(f"{_FOLDER}/{name}")


def _add_marks(files: Files, digests: Iterable[str], folder: str = _FOLDER) -> None:
    if not (keyed := list(filter(_KEYED.fullmatch, files.names(_FOLDER)))):
        files.create(_KEY, secrets.token_hex(32).encode())
    key = _read_key(files, keyed)
    for digest in digests:
        files.write(path := f"{folder}/{_mark(key, digest)}", b"")
        if not files.exists(path):
            raise StoreError(f"{files.where(path)} was written, but is not there. Check the store, and try again.")


def _read_key(files: Files, marks: Iterable[str]) -> bytes:
    """With a wrong key nobody would match, and all of them would come back in silence."""
    key = files.read(_KEY) if files.walk(_KEY) else b""
    if not key or not all(mark.startswith(_key_id(key)) for mark in marks):
        raise StoreError(
            f"{files.where(_KEY)} is missing or damaged, so the forgotten cannot be told from others. Restore it "
            f"from a backup. Failing that, delete it and {_FOLDER}, and run `firstbite forget` for each again."
        )
    return key


def _key_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:8]


def _mark(key: bytes, user_digest: str) -> str:
    return f"{_key_id(key)}-{hmac.digest(key, user_digest.encode(), 'sha256').hex()}"
