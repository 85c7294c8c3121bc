"""Files in a folder, on a file system with hard links."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from firstbite.errors import StoreError
from firstbite.store.files import Files, Stamp


class Folder(Files):
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.path = Path(root).expanduser().absolute()
        self.root = str(self.path)

    def exists(self, path: str) -> bool:
        return os.access(f"{self.root}/{path}", os.F_OK)

    def read(self, path: str) -> bytes:
        with self._explained("read", path):
            return (self.path / path).read_bytes()

    def open(self, path: str) -> IO[bytes]:
        with self._explained("read", path):
            return (self.path / path).open("rb")

    def names(self, folder: str) -> list[str]:
        with self._explained("list", folder), suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self.path / folder) if not name.startswith("."))  # noqa: PTH208
        return []

    def walk(self, path: str) -> dict[str, Stamp]:
        top, stamps = self.path / path, {}
        with self._explained("list", path):
            found = os.walk(top, onerror=_unless_gone, followlinks=True)
            beneath = [Path(folder, name) for folder, _, names in found for name in names]
        for file in [top] if top.is_file() else beneath:
            with self._explained("list", path), suppress(FileNotFoundError):  # Another run may be pruning it.
                stat = file.stat()
                # No copy or restore can keep the time at which the inode last changed.
                version = f"{stat.st_ino}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
                stamps[file.relative_to(self.path).as_posix()] = Stamp(stat.st_size, version, stat.st_mtime)
        return dict(sorted(stamps.items()))

    def write(self, path: str, data: bytes) -> None:
        with self._draft(path, data) as draft:
            draft.replace(self.path / path)

    def create(self, path: str, data: bytes) -> bool:
        with self._draft(path, data) as draft:
            try:
                os.link(draft, self.path / path)
            except FileExistsError:
                return False
        return True

    def delete(self, path: str) -> None:
        target = self.path / path
        with self._explained("delete", path), suppress(FileNotFoundError):
            shutil.rmtree(target) if target.is_dir() else target.unlink()

    @contextmanager
    def _draft(self, path: str, data: bytes) -> Iterator[Path]:
        folder = (self.path / path).parent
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
                f"Cannot {verb} {self.path / path}: {error.strerror}. Check its path, permissions and free space."
            ) from error


def _unless_gone(error: OSError) -> None:
    """A folder that may not be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
