"""A city's report as one self-contained page."""

from collections.abc import Sequence
from datetime import timedelta

from firstbite.launch.checks import Check
from firstbite.launch.page import TEMPLATES
from firstbite.measure.definitions import METRICS
from firstbite.report.charts import shares_by_day
from firstbite.report.facts import DAYS, Report, Traffic, compare

_FEWEST_VISITS = 20  # A day with fewer would only add a spike to the chart.


def render(report: Report, actions: Sequence[Check], *, is_simulated: bool) -> str:
    series, charts = report.series(), {}
    own, older = (
        [value if count >= _FEWEST_VISITS else None for value, count in zip(*series[name], strict=True)]
        for name in ("conversion_rate", "older_conversion_rate")
    )
    actual, planned = series["exploration_share"].values, series["planned_exploration_share"].values
    if any(value is not None for value in own):
        charts["conversion"] = shares_by_day(report.days, own, older)
    if any(value is not None for value in actual):
        charts["share"] = shares_by_day(report.days, actual, planned)
    if any(series["starter_share"].values):
        charts["starters"] = shares_by_day(report.days, series["starter_share"].values)
    return TEMPLATES.get_template("report/report.html").render(
        report=report,
        actions=actions,
        is_simulated=is_simulated,
        charts=charts,
        metrics=METRICS,
        compare=compare,
        period=DAYS,
        tomorrow=report.day + timedelta(1),
        week=Traffic.sum(report.traffic[-7:]),
        older_week=Traffic.sum(report.older_traffic[-7:]),
    )
