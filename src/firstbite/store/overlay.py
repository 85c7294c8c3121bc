"""A store as a dry run sees it: all that is there, with the run's own writes going to a folder that is thrown away."""

from typing import IO

from firstbite.store.files import Files, Stamp


class Overlay(Files):
    def __init__(self, store: Files, scratch: Files) -> None:
        self._store, self._scratch, self.root = store, scratch, store.root

    def exists(self, path: str) -> bool:
        return self._holder(path).exists(path)

    def read(self, path: str) -> bytes:
        return self._holder(path).read(path)

    def open(self, path: str) -> IO[bytes]:
        return self._holder(path).open(path)

    def names(self, folder: str) -> list[str]:
        return sorted({*self._store.names(folder), *self._scratch.names(folder)})

    def walk(self, path: str) -> dict[str, Stamp]:
        return dict(sorted((self._store.walk(path) | self._scratch.walk(path)).items()))

    def write(self, path: str, data: bytes) -> None:
        self._scratch.write(path, data)

    def create(self, path: str, data: bytes) -> bool:
        return not self._store.exists(path) and self._scratch.create(path, data)

    def delete(self, path: str) -> None:
        self._scratch.delete(path)

    def _holder(self, path: str) -> Files:
        return self._scratch if self._scratch.exists(path) else self._store
