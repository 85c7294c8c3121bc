"""The launch team's pages. Each is one self-contained file, built on base.html."""

from collections.abc import Iterable, Sequence

import jinja2

from firstbite.launch.readiness import Check
from firstbite.store.formats import City

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("firstbite", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["number"] = "{:,.0f}".format
TEMPLATES.filters["date"] = "{0:%A} {0.day} {0:%B %Y}".format


def worst_first(checks: Iterable[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: ["fail", "warn", "pass"].index(check.verdict))


def render(city: City, checks: Sequence[Check]) -> str:
    ordered = worst_first(checks)
    template = TEMPLATES.get_template("launch/launch_check.html")
    return template.render(city=city, checks=ordered, is_go=ordered[0].verdict != "fail")
