"""Writes the Data Docs: Great Expectations renders each result, into pages that need no script and no other file.

Its own site builder loads its layout from public CDNs, and copies 4 MB of pictures on every build.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from firstbite.gates.gx import gx
from firstbite.gates.suites import check_name
from firstbite.store.files import Files, folder_name

_TIME_IN_NAME = "%Y%m%dT%H%M%S%f"


class _Page(NamedTuple):
    """A validation's page. Its path says all that the index shows, so that any process can write the index."""

    suite: str
    judged_at: datetime
    outcome: str
    city: str  # Empty where it judged several.

    @property
    def path(self) -> str:
        city = self.city and folder_name(self.city)
        return f"validations/{self.suite}/{self.judged_at:{_TIME_IN_NAME}}-{self.outcome}-{city}.html"

    @classmethod
    def at(cls, path: str) -> _Page:
        suite, _, name = path.removeprefix("validations/").removesuffix(".html").rpartition("/")
        time, outcome, city = name.split("-", 2)
        return cls(suite, datetime.strptime(time, _TIME_IN_NAME), outcome, unquote(city))


def write_site(store: Files, folder: str, results: Iterable[tuple[Any, Sequence[str]]]) -> None:
    """Writes a page for each suite's result and cities, and an index of every page in the folder."""
    for result, cities in results:
        outcome = "passed" if result.success else "failed"
        page = _Page(result.suite_name, datetime.now(UTC), outcome, cities[0] if len(cities) == 1 else "")
        store.write(f"{folder}/{page.path}", _render("validation.html", page=page, checks=_checks(result)))
    listed = None
    while listed != (pages := _pages(store, folder)):  # Another task may add a page while the index is written.
        store.write(f"{folder}/index.html", _render("index.html", pages=pages))
        listed = pages


def _pages(store: Files, folder: str) -> list[_Page]:
    paths = [path.removeprefix(f"{folder}/") for path in store.walk(f"{folder}/validations")]
    return sorted(_Page.at(path) for path in paths if path.endswith(".html") and "/." not in path)


def _checks(suite_result: Any) -> list[dict[str, Any]]:
    """Returns a row for each expectation, failures first, with the cells that Great Expectations renders for it."""
    renderer = gx.render.renderer.content_block.ValidationResultsTableContentBlockRenderer
    checks = []
    for result in sorted(suite_result.results, key=lambda result: result.success):
        config = result.expectation_config
        # Given a description, the renderer would show it in place of the limits.
        description, config.description = config.description, None
        (_, expected, observed), *_ = renderer.render([result]).to_json_dict()["table"]
        checks.append(
            {
                "name": check_name(suite_result.suite_name, config.meta),
                "outcome": "passed" if result.success else "failed" if config.severity == "critical" else "warned",
                "description": description,
                "expected": expected,
                "observed": observed,
            }
        )
    return checks


def _render(template: str, **values: object) -> bytes:
    return str(_view().env.get_template(template).render(values)).encode()


@cache
def _view() -> Any:
    return gx.render.view.DefaultJinjaPageView(custom_views_directory=Path(__file__).with_name("templates"))
