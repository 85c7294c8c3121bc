"""Progress and notes for people, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.text import Text

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def say(message: str, style: str | None = None) -> None:
    if (held := _held.get()) is None:
        console.print(message, style=style)
    else:
        held.append(message)


@contextmanager
def held_back(messages: list[str]) -> Iterator[None]:
    """Collects what this thread says, so that it does not land among another's lines."""
    with _held.set(messages):
        yield


@contextmanager
def step(title: str) -> Iterator[None]:
    """A spinner on a terminal, and a line with the time taken once the step is done."""
    started = time.perf_counter()
    with console.status(Text(title)) if _held.get() is None else nullcontext():
        yield
    say(f"{time.perf_counter() - started:6.1f} s  {title}", style="dim")
