"""A verdict in plain words, as the launch check and the daily report both show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["pass", "warn", "fail"]
LABELS: dict[Verdict, str] = {"fail": "Fix", "warn": "Look", "pass": "Ready"}  # Worst first.


@dataclass(frozen=True)
class Check:
    title: str
    verdict: Verdict
    summary: str
    details: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    flagged: set[tuple[int, int]] = field(default_factory=set)  # Cells that need a look, as row and column.
    note: str = ""  # How to read the result. It goes beneath it, in small print.
    topic: str | None = None  # Set where it deserves an alert, and the same for as long as the trouble lasts.

    @property
    def label(self) -> str:
        return LABELS[self.verdict]


def worst_first(checks: Iterable[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: list(LABELS).index(check.verdict))


def is_go(checks: Iterable[Check]) -> bool:
    return all(check.verdict != "fail" for check in checks)
