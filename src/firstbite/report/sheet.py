"""A city's report as CSV: one row for each figure on the page, and for every new restaurant."""

from collections.abc import Iterator, Sequence

from firstbite.launch.checks import Check
from firstbite.launch.spreadsheet import to_csv
from firstbite.report.facts import Report

_COLUMNS = (
    "section", "city", "date", "metric", "group", "area", "restaurant_id", "restaurant",
    "value", "low", "high", "count", "pending", "status", "note",
)  # fmt: skip


def as_csv(report: Report, actions: Sequence[Check]) -> bytes:
    rows = ({"city": report.name, "date": report.day} | row for row in _rows(report, actions))
    return to_csv([_COLUMNS, *([row.get(column) for column in _COLUMNS] for row in rows)])


def _rows(report: Report, actions: Sequence[Check]) -> Iterator[dict[str, object]]:
    for check in actions:
        note = " ".join([f"{check.title}.", check.summary, "; ".join(check.details)]).strip()
        yield {"section": "action", "status": check.label.lower(), "note": note}
    for section, figures in ("metric", report.figures), ("older_cities", report.older_figures):
        yield from ({"section": section, **vars(figure)} for figure in figures.values())
    for metric, series in report.series().items():
        for day, value, count in zip(report.days, *series, strict=True):
            if value is not None:
                yield {
                    "section": "day",
                    "date": day,
                    "metric": metric,
                    "value": round(value, 6),
                    "count": count or None,
                }
    for area, meals in report.hand_over.items():
        for meal, part in meals.items():
            row = {"section": "hand_over", "metric": "local_part", "group": meal, "area": area}
            yield {**row, "note": "no starter list"} if part is None else {**row, "value": round(part, 3)}
    for one in report.newcomers:
        row = {"section": "restaurant", "restaurant_id": one.restaurant_id, "restaurant": one.name, "status": one.state}
        for metric in "age_days", "views", "views_due", "orders", "cancelled", "rating":
            if (value := getattr(one, metric)) is not None:
                yield {**row, "area": one.area, "note": one.paused_for, "metric": metric, "value": value}
