"""The few file operations that the input and the store need, wherever they are. A file is seen whole or not at all."""

import unicodedata
from abc import ABC, abstractmethod
from typing import IO, NamedTuple
from urllib.parse import quote


def folder_name(city: str) -> str:
    """A city's name as one path segment. Percent-decoding gives the name back."""
    return quote(city, safe="").replace(".", "%2E")


def city_key(city: str) -> str:
    """The same for spellings that differ only in letter case, in spaces, or in how their accents are encoded."""
    # Going through upper case, and dropping the dot that is left, makes one letter of Turkish's four i's.
    folded = unicodedata.normalize("NFD", city).upper().casefold().replace("i\u0307", "i")
    return " ".join(folded.split())


class Stamp(NamedTuple):
    size: int
    version: str  # Changes whenever the bytes do.
    written_at: float


class Files(ABC):
    """Paths are relative to `root`, with forward slashes. An instance can be sent to another process."""

    root: str
    poll_seconds = 0.0  # How long a reader should wait between looks for a new file.

    def where(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def open(self, path: str) -> IO[bytes]:
        """For a file that may be too large to hold. The stream can seek, and the caller closes it."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What is directly in the folder, apart from hidden files, which unfinished writes are."""

    @abstractmethod
    def walk(self, path: str) -> dict[str, Stamp]:
        """The file at this path, or every file beneath it, hidden ones too, in order."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Writes the file only if there is none. Of racing writers with different data, exactly one gets True."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """The file or folder, if it is there."""

    def adopt(self, folder: str) -> None:  # noqa: B027
        """Makes the files that a library has written in a folder as lasting, and as private, as our own."""

    def last_written(self, path: str) -> float:
        """When the file, or anything in the folder, was last written."""
        return max((stamp.written_at for stamp in self.walk(path).values()), default=0.0)
