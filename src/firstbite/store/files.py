"""The few file operations that the store needs. A reader sees a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from firstbite.errors import StoreError, UsageError


def folder_name(city: str) -> str:
    """A city's name as one path segment. Percent-decoding gives the name back."""
    return quote(city, safe="").replace(".", "%2E")


def local_folder(location: str | os.PathLike[str]) -> Path:
    if "://" in str(location):
        raise UsageError(f"{location} is a URL. This version reads and writes folders only.")
    return Path(location).expanduser().absolute()


class Files:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = local_folder(root)

    def exists(self, path: str) -> bool:
        return os.access(f"{self.root}/{path}", os.F_OK)

    def read(self, path: str) -> bytes:
        with self._explained("read", path):
            return (self.root / path).read_bytes()

    def names(self, folder: str) -> list[str]:
        """What is directly in the folder, apart from unfinished writes."""
        with self._explained("list", folder), suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self.root / folder) if not name.startswith("."))  # noqa: PTH208
        return []

    def last_written(self, path: str) -> float:
        """When the file, or anything in the folder, was last written."""
        times = [0.0]
        for file in (self.root / path, *(self.root / path).rglob("*")):
            with suppress(FileNotFoundError):  # Another run may be renaming or pruning it.
                times.append(file.stat().st_mtime)
        return max(times)

    def write(self, path: str, data: bytes) -> None:
        with self._draft(path, data) as draft:
            draft.replace(self.root / path)

    def create(self, path: str, data: bytes) -> bool:
        """Writes the file only if there is none. Of several racing writers, exactly one gets True."""
        with self._draft(path, data) as draft:
            try:
                os.link(draft, self.root / path)
            except FileExistsError:
                return False
        return True

    def delete(self, path: str) -> None:
        target = self.root / path
        with self._explained("delete", path), suppress(FileNotFoundError):
            shutil.rmtree(target) if target.is_dir() else target.unlink()

    @contextmanager
    def _draft(self, path: str, data: bytes) -> Iterator[Path]:
        folder = (self.root / path).parent
        draft = folder / f".{uuid.uuid4().hex}"
        with self._explained("write", path):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                yield draft
            finally:
                draft.unlink(missing_ok=True)
            # The new name must outlive a power cut too, or a log entry could point at nothing.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @contextmanager
    def _explained(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot {verb} {self.root / path}: {error.strerror}. Check its path, permissions and free space."
            ) from error
