"""A numbered log of JSON entries. Creating the next number is the only commit there is."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import from_json

from firstbite.errors import StoreError
from firstbite.store.files import Files
from firstbite.store.formats import Document, parse


class Head[D](NamedTuple):
    number: int  # Of the newest entry, or 0 in an empty log.
    entry: D | None
    damage: str | None = None  # Set where the newest entry is not whole, so that `entry` had to be rebuilt.
    is_stored: bool = True  # Whether the newest file says just what `entry` does.


class Log[D: Document]:
    def __init__(self, files: Files, folder: str, kind: type[D]) -> None:
        self.files, self._folder, self._kind = files, folder, kind

    def path(self, number: int) -> str:
        return f"{self._folder}/{number}.json"

    def read(self) -> Head[D]:
        stems = (name.removesuffix(".json") for name in self.files.names(self._folder))
        numbers = sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)
        entry, remains = None, []
        for number in numbers:
            data = self.files.read(self.path(number))
            try:
                entry = parse(self._kind, data, self.path(number))
                break
            except StoreError:
                if "format" in _fields(data, is_whole=True):  # A newer firstbite's entry must not be written over.
                    raise
                remains.append(_fields(data, is_whole=False))
        if not remains:
            return Head(max(numbers, default=0), entry)
        for fields in reversed(remains):
            entry = self._salvage(entry, fields)
        remedy = "Run `firstbite repair`." if entry else "No entry is whole: run the last date again."
        return Head(numbers[0], entry, f"{self.path(numbers[0])} is damaged. {remedy}", is_stored=False)

    def newest(self) -> D | None:
        return self.read().entry

    def commit(self, decide: Callable[[D | None], D]) -> D:
        """Appends what `decide` makes of the newest entry. After losing a race it reads and decides again."""
        while True:
            head = self.read()
            entry = decide(head.entry)
            if entry is head.entry and head.is_stored:
                return entry
            if self.files.create(self.path(head.number + 1), entry.to_bytes()):
                return entry

    def repair(self) -> D | None:
        """Puts a whole entry after a damaged one. Any other commit does so too."""
        last = self.newest()
        return last and self.commit(lambda entry: entry or last)

    def _salvage(self, before: D | None, fields: dict[str, Any]) -> D | None:
        """The state after a damaged entry, from the state before it and the fields that can still be read."""
        return before


def _fields(data: bytes, *, is_whole: bool) -> dict[str, Any]:
    try:
        # A power cut may leave zeros in place of a file's end.
        fields = from_json(data if is_whole else data.partition(b"\0")[0], allow_partial=not is_whole)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
