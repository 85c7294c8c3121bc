"""The launch team's pages. Each is one self-contained file, built on base.html."""

from collections.abc import Sequence

import jinja2

from firstbite.launch.checks import Check, is_go, worst_first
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
TEMPLATES.filters["day"] = "{0.day} {0:%B}".format


def render(city: City, checks: Sequence[Check], *, is_simulated: bool) -> str:
    template = TEMPLATES.get_template("launch/launch_check.html")
    return template.render(city=city, checks=worst_first(checks), is_go=is_go(checks), is_simulated=is_simulated)
