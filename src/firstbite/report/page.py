"""A city's report as one self-contained page."""

from collections.abc import Sequence
from datetime import timedelta

from markupsafe import Markup

from firstbite.launch.checks import Check
from firstbite.launch.page import TEMPLATES
from firstbite.measure.definitions import COUNTS, HEADLINES, METRICS, RATES, SHELF
from firstbite.measure.metrics import compare
from firstbite.measure.trade import ByUsers
from firstbite.report.charts import shares_by_day
from firstbite.report.facts import Report

_FEWEST_VISITS = 20  # A share of fewer is mostly chance.
_FEWEST_DAYS = 3  # For a chart.


def render(report: Report, actions: Sequence[Check], *, is_simulated: bool) -> str:
    groups = dict.fromkeys(group for _, group in (*report.figures, *report.breakdowns))
    return TEMPLATES.get_template("report/report.html").render(
        report=report,
        actions=actions,
        is_simulated=is_simulated,
        has_charts=len(report.days) >= _FEWEST_DAYS,
        charts=_charts(report),
        metrics=METRICS,
        counts=COUNTS,
        rates=RATES,
        headlines=HEADLINES,
        groups={kind: [name for name in groups if name.startswith(kind)] for kind in ("day:", "area:", "meal:", SHELF)},
        older_trade=ByUsers.sum(report.older_daily),
        compare=compare,
        period=period(report),
        fewest_visits=_FEWEST_VISITS,
        tomorrow=report.day + timedelta(1),
    )


def period(report: Report) -> str:
    """Returns the report's days in words, such as "1 to 14 March"."""
    first, last = min(report.days, default=report.day), report.day
    start = "" if first == last else f"{first.day} to " if first.month == last.month else f"{first.day} {first:%B} to "
    return f"{start}{last.day} {last:%B}"


def _charts(report: Report) -> dict[str, Markup]:
    series = report.series()
    conversion, older = (
        [value if count >= _FEWEST_VISITS else None for value, count in zip(*series[name], strict=True)]
        for name in ("conversion_rate", "older_conversion_rate")
    )
    lines = {
        "conversion": (conversion, older),
        "share": (series["exploration_share"].values, series["planned_exploration_share"].values),
    }
    if any(starters := series["starter_share"].values):
        lines["starters"] = starters, []
    return {
        name: shares_by_day(report.days, line, other)
        for name, (line, other) in lines.items()
        if sum(value is not None for value in line) >= _FEWEST_DAYS
    }
