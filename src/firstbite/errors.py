"""Every expected failure, with its exit code. A message names the cause and the remedy."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FirstbiteError(Exception):
    exit_code = 1


class UsageError(FirstbiteError):
    """Wrong arguments, configuration or request."""

    exit_code = 2


class RejectedError(FirstbiteError):
    """Data or a model failed a check. Trying again with the same input will not help."""

    exit_code = 3


class NotReadyError(FirstbiteError):
    """The input or the release is not there yet. Trying again later may help."""

    exit_code = 4


class StoreError(RejectedError):
    """The store cannot be read or written, or holds a damaged file."""


class AccessError(StoreError):
    """The store refused a request, or its disk failed. That says nothing about the file, which may be sound."""


class MissingError(StoreError):
    """The store answered, and has no such file."""


class LostPartError(NotReadyError):
    """A file of the pipeline's tables was deleted or damaged while a run relied on it. A new run makes it again."""


class UnreachableError(NotReadyError):
    """A server does not answer. Unlike a StoreError, this says nothing about the file, so nothing may work round it."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        # Naming the interpreter reaches this very environment, be it a venv or a tool of uv's.
        install = f"uv pip install --python {shlex.quote(sys.executable)} '.[{extra}]'"
        raise UsageError(f"This needs {error.name}. In a clone of firstbite, run: {install}") from None


@contextmanager
def passing_over_damage() -> Iterator[None]:
    """Goes on without a file that is damaged or gone. A refusal says nothing about the file, and so is raised."""
    try:
        yield
    except AccessError:
        raise
    except StoreError:
        pass


def describe(error: ValidationError) -> str:
    """Pydantic's findings on one line, without the values, which may be personal."""
    findings = []
    for finding in error.errors():
        place = ".".join(map(str, finding["loc"]))
        reason = "is not a known name" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{place}: {reason.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(findings)
