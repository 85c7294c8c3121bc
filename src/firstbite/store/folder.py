"""Files in a folder, on a file system with hard links."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from firstbite.errors import AccessError, MissingError
from firstbite.store.files import Files, Stamp
from firstbite.store.modes import PREFIXES, Modes

_REDRAFTS = 3
_NEWEST = 6


class Folder(Files):
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.path = Path(root).expanduser().absolute()
        self.root = str(self.path)
        self._prepared: set[Path] = set()  # Folders that are known to be on the disk, with the right mode.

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
            folders = os.walk(top, onerror=_unless_gone, followlinks=True)
            beneath = [Path(folder, name) for folder, _, names in folders for name in names]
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

    def adopt(self, folder: str) -> None:
        with self._explained("write", folder):
            top = self.path / folder
            self._modes.apply(top)
            # The newest names are the last commits. The rest were adopted in their turn.
            for path in sorted(top.iterdir())[-_NEWEST:]:
                with suppress(FileNotFoundError, PermissionError):
                    self._modes.apply(path)
                    _sync(path)
            _sync(top)
            _sync(top.parent)

    @cached_property
    def _modes(self) -> Modes:
        (modes := Modes(self.path)).restore()
        return modes

    def _put(self, path: str, data: bytes, *, replace: bool) -> bool:
        with self._explained("write", path):
            # `forget` deletes drafts, since it cannot tell a killed write's from one that is under way.
            for _ in range(_REDRAFTS):
                with suppress(FileNotFoundError):
                    return self._put_by_draft(path, data, replace=replace)
                self._prepared.clear()
            return self._put_by_draft(path, data, replace=replace)

    def _put_by_draft(self, path: str, data: bytes, *, replace: bool) -> bool:
        """False if the file is there and may not be replaced."""
        target, is_in_store = self.path / path, path.partition("/")[0] in PREFIXES and "/" in path
        _make_root(self.path, is_store=is_in_store)
        modes = self._modes if is_in_store else None
        for folder in reversed(target.parents[: path.count("/")]):
            if folder not in self._prepared:  # One that exists may be a killed or racing run's, and not yet synced.
                is_new = not folder.is_dir()
                folder.mkdir(0o700 if modes else 0o777, exist_ok=True)
                if modes:
                    modes.apply(folder, is_new=is_new)
                _sync(folder.parent)
                self._prepared.add(folder)
        draft = target.with_name(f".{uuid.uuid4().hex}")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if modes else 0o666)) as file:
                if modes:
                    modes.apply(draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                written = os.fstat(file.fileno())
            if replace:
                draft.replace(target)
            is_put = replace or _link(draft, target, written)
        finally:
            with suppress(OSError):  # A draft that stays is harmless, and a commit that was made must not seem lost.
                draft.unlink()
        _sync(target.parent)
        return is_put

    @contextmanager
    def _explained(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = MissingError if verb == "read" and isinstance(error, FileNotFoundError) else AccessError
            raise kind(
                f"Cannot {verb} {self.path / path}: {error.strerror}. Check its path, permissions and free space."
            ) from error


def _make_root(folder: Path, *, is_store: bool) -> None:
    """Feed services must be able to reach public/. A folder that someone else made keeps the mode they gave it."""
    if not folder.is_dir():
        _make_root(folder.parent, is_store=is_store)
        folder.mkdir(exist_ok=True)
        if is_store:
            with suppress(PermissionError):
                folder.chmod(folder.stat().st_mode | 0o055)
        _sync(folder.parent)


def _link(draft: Path, target: Path, written: os.stat_result) -> bool:
    try:
        os.link(draft, target)
    except OSError as error:
        # NFS sends a request again if the reply is lost, and then reports the second one's failure. See link(2).
        with suppress(FileNotFoundError):
            if os.path.samestat(written, target.stat()):
                return True
        if isinstance(error, FileExistsError):
            return False
        raise
    return True


def _sync(folder: Path) -> None:
    """A new name must outlive a power cut too, or a log entry could point at nothing."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _unless_gone(error: OSError) -> None:
    """A folder that may not be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
