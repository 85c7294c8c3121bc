"""The launch check as one self-contained page."""

from collections.abc import Sequence
from importlib.resources import files

import jinja2

from firstbite.launch.readiness import Check
from firstbite.store.formats import City


def render(city: City, checks: Sequence[Check]) -> str:
    source = files("firstbite.launch").joinpath("launch_check.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
    ordered = sorted(checks, key=lambda check: ["fail", "warn", "pass"].index(check.verdict))
    return template.render(city=city, checks=ordered, is_go=ordered[0].verdict != "fail")
