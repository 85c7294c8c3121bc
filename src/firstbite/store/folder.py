"""Files in a folder, on a file system with hard links."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from firstbite.errors import StoreError
from firstbite.store.files import Files, Stamp

_REDRAFTS = 3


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
        self._put(path, data, replace=True)

    def create(self, path: str, data: bytes) -> bool:
        return self._put(path, data, replace=False)

    def delete(self, path: str) -> None:
        target = self.path / path
        with self._explained("delete", path):
            while os.path.lexists(target):
                try:
                    shutil.rmtree(target) if target.is_dir() else target.unlink()
                except OSError as error:
                    # rmtree stops at a file that another run has just moved, deleted or added.
                    if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                        raise

    def _put(self, path: str, data: bytes, *, replace: bool) -> bool:
        with self._explained("write", path):
            # `forget` deletes drafts, since it cannot tell a killed write's from one that is under way.
            for _ in range(_REDRAFTS):
                with suppress(FileNotFoundError):
                    return _put_by_draft(self.path / path, data, replace=replace)
            return _put_by_draft(self.path / path, data, replace=replace)

    @contextmanager
    def _explained(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot {verb} {self.path / path}: {error.strerror}. Check its path, permissions and free space."
            ) from error


def _put_by_draft(target: Path, data: bytes, *, replace: bool) -> bool:
    """False if the file is there and may not be replaced."""
    draft, is_put = target.parent / f".{uuid.uuid4().hex}", True
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, target)
    except FileExistsError:
        is_put = False
    finally:
        draft.unlink(missing_ok=True)
    # The new name must outlive a power cut too, or a log entry could point at nothing.
    descriptor = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    return is_put


def _unless_gone(error: OSError) -> None:
    """A folder that may not be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
