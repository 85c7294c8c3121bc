"""A numbered log of JSON entries. Creating the next number is the only commit there is."""

from collections.abc import Callable

from firstbite.store.files import Files
from firstbite.store.formats import Document, parse


class Log[D: Document]:
    def __init__(self, files: Files, folder: str, kind: type[D]) -> None:
        self.files, self._folder, self._kind = files, folder, kind

    def path(self, number: int) -> str:
        return f"{self._folder}/{number}.json"

    def read(self) -> tuple[int, D | None]:
        """The newest entry and its number, which is 0 in an empty log."""
        stems = (name.removesuffix(".json") for name in self.files.names(self._folder))
        number = max((int(stem) for stem in stems if stem.isdecimal()), default=0)
        return number, parse(self._kind, self.files.read(self.path(number)), self.path(number)) if number else None

    def newest(self) -> D | None:
        return self.read()[1]

    def commit(self, decide: Callable[[D | None], D]) -> D:
        """Appends what `decide` makes of the newest entry. After losing a race it reads and decides again."""
        while True:
            number, newest = self.read()
            entry = decide(newest)
            if entry is newest or self.files.create(self.path(number + 1), entry.to_bytes()):
                return entry
