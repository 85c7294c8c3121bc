"""The buttons on a task that open its pages. The console serves them, behind its sign-in."""

import os
import re
from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink

_PATTERNS = {
    "Report": r"private/(reports/[^/\s]+/\d{4}-\d\d-\d\d\.html)",
    "Validation": r"private/(runs/[^/\s]+/data_docs/index\.html)",
    "Launch check": r"private/(reports/[^/\s]+/launch-check\.html)",
}
_pages: dict[str, str] = {}  # Airflow asks for a task's links in the task's own process, once it has ended.


def note_pages(text: str) -> None:
    """Keeps the last page of each kind that a command's output names."""
    _pages.clear()
    _pages.update({name: paths[-1] for name, pattern in _PATTERNS.items() if (paths := re.findall(pattern, text))})


class PageLink(BaseOperatorLink):
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    @property
    def xcom_key(self) -> str:
        return f"_link_{self._name.replace(' ', '_')}"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        console = os.environ.get("FIRSTBITE_CONSOLE_URL") or "http://127.0.0.1:8600"
        return f"{console.rstrip('/')}/pages/{quote(_pages[self._name])}" if self._name in _pages else ""


def linked[Task](task: Task, *names: str) -> Task:
    """Gives a task buttons for these pages."""
    task.operator.operator_extra_links = [PageLink(name) for name in names]  # type: ignore[attr-defined]
    return task
