"""The cores and memory that this process may use, which in a container are fewer than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def usable_cores(root: Path = Path("/")) -> int:
    limits = [os.process_cpu_count() or 1]
    for group in _control_groups(root, "cpu"):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


@cache
def usable_memory(root: Path = Path("/")) -> int:
    """In bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _control_groups(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    return min(limits)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The process's own cgroup, of version 1 or 2, and those above it, whose limits hold too.

    DuckDB and loky each look in one fixed place, and so miss the limit of a pod or of a systemd slice.
    """
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, lowest = root / "sys/fs/cgroup" / (controllers and controller), Path(name.lstrip("/"))
                yield from (mount / group for group in (lowest, *lowest.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty where a file is missing, or says "max"."""
    with suppress(OSError, ValueError):
        return [int(word) for file in files for word in file.read_text().split()]
    return []
