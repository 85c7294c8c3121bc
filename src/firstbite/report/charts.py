"""Line charts as inline SVG. They hold only dates and numbers: the page gives them their names and their styles."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from xml.etree.ElementTree import Element

import pygal
from markupsafe import Markup

_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25)


def shares_by_day(days: Sequence[date], shares: Sequence[float | None], other: Sequence[float | None] = ()) -> Markup:
    """The scale starts at zero, so that a small change looks small."""
    highest = max((value for value in (*shares, *other) if value), default=0.01)
    step = next(step for step in _STEPS if highest <= 5 * step)
    marks = [step * n for n in range(int(highest / step - 1e-9) + 2)]
    labels = [f"{day.day} {day:%b}" for day in days]
    chart = pygal.Line(
        width=420, height=200, margin=8, margin_right=26, js=[], css=[], no_prefix=True, disable_xml_declaration=True,
        style=pygal.style.Style(label_font_size=14, major_label_font_size=14), show_legend=False,
        allow_interruptions=True, range=(0, marks[-1]), truncate_label=-1, show_minor_x_labels=False,
        x_labels=labels, x_labels_major=labels[:: -max(1, (len(days) + 4) // 5)],
        y_labels=[{"value": mark, "label": f"{round(100 * mark, 1):g}%"} for mark in marks],
    )  # fmt: skip
    for values in other, shares:
        chart.add("", list(values), show_dots=_has_a_lone_day(values), dots_size=3)
    chart.add_xml_filter(_drawing_only)
    return Markup(chart.render())


def _has_a_lone_day(values: Sequence[float | None]) -> bool:
    """One between two gaps has no line, so without a dot it would not be seen."""
    return any(not is_gap and len(list(run)) == 1 for is_gap, run in groupby(values, lambda value: value is None))


def _drawing_only(svg: Element) -> Element:
    """Leaves out the script, styles and dated comment that pygal adds."""
    for child in list(svg):
        if child.tag != "g":
            svg.remove(child)
    del svg.attrib["id"]
    return svg
