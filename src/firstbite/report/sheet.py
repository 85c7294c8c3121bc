"""A city's report as CSV: one row for each figure on the page, and for every new restaurant."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from firstbite.launch.checks import Check
from firstbite.launch.spreadsheet import to_csv
from firstbite.report.facts import Report
from firstbite.report.restaurants import Sales

_COLUMNS = (
    "section", "city", "date", "metric", "group", "area", "restaurant_id", "restaurant",
    "value", "low", "high", "count", "pending", "status", "note", "first_day", "last_day", "so_far",
)  # fmt: skip


def as_csv(report: Report, actions: Sequence[Check]) -> bytes:
    usual = {"city": report.name, "date": report.day, "first_day": min(report.days, default=None)}
    rows = (usual | {"last_day": max(report.days, default=None)} | row for row in _rows(report, actions))
    return to_csv([_COLUMNS, *([row.get(column) for column in _COLUMNS] for row in rows)])


def _rows(report: Report, actions: Sequence[Check]) -> Iterator[dict[str, object]]:
    for check in actions:
        note = " ".join([f"{check.title}.", check.summary, "; ".join(check.details)]).strip()
        yield {"section": "action", "status": check.label.lower(), "note": note, **_on(report.day)}
    for section, figures in ("metric", report.figures), ("older_cities", report.older_figures):
        yield from ({"section": section, **vars(figure)} for figure in figures.values())
    for figure in report.breakdowns.values():
        by, _, label = figure.group.partition(":")
        scope = {"day": {"date": label}, "area": {"area": label}, "meal": {"group": label}}[by]
        yield {"section": by, **vars(figure), "group": None, **scope}
    for metric, series in report.series().items():
        for day, value, count in zip(report.days, *series, strict=True):
            if value is not None and (metric, f"day:{day}") not in report.breakdowns:
                row = {"metric": metric, "value": round(value, 6), "count": count or None}
                yield {"section": "day", "date": day, **row, **_on(day)}
    for section, restaurants in ("best_seller", report.best_sellers), ("never_ordered", report.unsold):
        for sales in restaurants:
            yield from _restaurant(section, sales, views=sales.views, orders=sales.orders, rating=sales.rating)
    yield from _release_rows(report, report.release.date if report.release else report.day)


def _release_rows(report: Report, as_of: date) -> Iterator[dict[str, object]]:
    for area, meals in report.hand_over.items():
        for meal, part in meals.items():
            row = {"section": "hand_over", "metric": "local_part", "group": meal, "area": area, **_on(as_of)}
            yield {**row, "note": "no starter list"} if part is None else {**row, "value": round(part, 3)}
    for new in report.newcomers:
        sales, state = new.sales, {"status": new.state, "note": new.paused_for}
        listed = {"first_day": as_of - timedelta(max(0, new.age_days - 1)), "last_day": as_of}
        for row in _restaurant("restaurant", sales, age_days=new.age_days, views=new.views, views_due=new.views_due):
            yield row | state | listed
        for row in _restaurant(
            "restaurant", sales, orders=sales.orders, cancelled=sales.cancelled, rating=sales.rating
        ):
            yield row | state


def _restaurant(section: str, sales: Sales, **values: float | None) -> Iterator[dict[str, object]]:
    row = {"section": section, "restaurant_id": sales.restaurant_id, "restaurant": sales.name, "area": sales.area}
    return ({**row, "metric": metric, "value": value} for metric, value in values.items() if value is not None)


def _on(day: date) -> dict[str, object]:
    return {"first_day": day, "last_day": day}
