"""Progress and notes for people, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def step(title: str) -> Iterator[None]:
    """A spinner on a terminal, and a line with the time taken once the step is done."""
    started = time.perf_counter()
    with console.status(Text(title)):
        yield
    console.print(f"{time.perf_counter() - started:6.1f} s  {title}", style="dim")
