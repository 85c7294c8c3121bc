"""Remembers slow results for as long as what they were made from stays the same."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    version: object = field(default_factory=object)
    value: Any = None


class Memo:
    def __init__(self) -> None:
        self._slot = lru_cache(maxsize=2_000)(lambda _name: _Slot())

    def get[T](self, name: Hashable, version: object, make: Callable[[], T]) -> T:
        """Returns the value under this name, made anew if its version has changed. Other threads wait for it."""
        slot = self._slot(name)
        with slot.lock:
            if slot.version != version:
                slot.value = make()
            slot.version = version  # Even an equal one: next time it is the same object, and compares at once.
            return cast(T, slot.value)
