"""Who may read a store in a folder. It follows the prefix, and never the umask of whoever happens to write."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIXES = {"public": 0o755, "personal": 0o750, "private": 0o700}  # A file's mode is its folder's, less the x bits.
_SHARED = stat.S_ISGID | stat.S_IWGRP


class Modes:
    def __init__(self, root: Path) -> None:
        self._root = root
        # A folder that is setgid and writable by its group is the usual way for several accounts to work as one.
        self._for_group = 0o070 if root.stat().st_mode & _SHARED == _SHARED else 0

    def apply(self, path: Path, *, is_new: bool = True) -> None:
        """What is new takes its folder's group, so that one `chgrp -R` lasts."""
        if is_new:
            parent = path.parent.stat()
            with _where_allowed():  # What root writes, under sudo, must stay open to the pipeline's account.
                os.chown(path, parent.st_uid if os.geteuid() == 0 else -1, parent.st_gid)
        if stat.S_IMODE(path.stat().st_mode) != (mode := self._wanted(path)):
            with _where_allowed():
                path.chmod(mode)

    def restore(self) -> None:
        """Mends all of a store whose prefixes have other modes, as after a copy, or from an earlier version."""
        tops = [top for prefix in PREFIXES if (top := self._root / prefix).is_dir()]
        if all(stat.S_IMODE(top.stat().st_mode) == self._wanted(top) for top in tops):
            return
        inside = (folder / name for top in tops for folder, folders, files in top.walk() for name in folders + files)
        for path in (*inside, *tops):  # The prefixes come last, so that the next write finishes a killed one's work.
            with suppress(FileNotFoundError):
                if path in tops or not path.is_symlink():
                    self.apply(path, is_new=False)

    def _wanted(self, path: Path) -> int:
        mode, now = PREFIXES[path.relative_to(self._root).parts[0]] | self._for_group, path.stat().st_mode
        return mode | now & stat.S_ISGID if stat.S_ISDIR(now) else mode & 0o666


@contextmanager
def _where_allowed() -> Iterator[None]:
    """The path may be another account's, or on a mount whose options fix every owner and mode."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EINVAL, errno.ENOTSUP):
            raise
