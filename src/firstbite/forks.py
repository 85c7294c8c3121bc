"""State that a forked process must not inherit."""

import os
from collections.abc import Callable


class PerProcess[T]:
    """Makes its value anew in each process. A child would share a parent's sockets, and find its locks held for ever.

    It goes by the process id, because servers that fork from C, such as uWSGI, skip Python's at-fork hooks.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if (value := self._values.get(pid := os.getpid())) is None:
            value = self._values.setdefault(pid, self._make())
        return value

    def reset(self) -> None:
        self._values.pop(os.getpid(), None)
