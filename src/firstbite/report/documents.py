"""The files of a report, and the outcome of a night that ran earlier."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from firstbite.launch.checks import Check
from firstbite.measure.definitions import HEADLINES, METRICS
from firstbite.report.actions import needs_action
from firstbite.report.facts import Report
from firstbite.report.page import period, render
from firstbite.report.sheet import as_csv
from firstbite.report.summary import Action, Headline, Paused, Summary
from firstbite.store.city_log import CityLog, newest_first
from firstbite.store.files import Files
from firstbite.store.parquet import to_parquet
from firstbite.store.runs import CityOutcome, Failure, recent_runs


def documents(report: Report, *, is_simulated: bool) -> dict[str, bytes]:
    """By suffix."""
    actions = needs_action(report)
    table = {} if report.restaurant_days is None else {"restaurants.parquet": to_parquet(report.restaurant_days)}
    return table | {
        "csv": as_csv(report, actions),
        "html": render(report, actions, is_simulated=is_simulated).encode(),
        "json": _summary(report, actions).to_bytes(),  # Last, so that whoever finds it finds the others too.
    }


def _summary(report: Report, actions: Sequence[Check]) -> Summary:
    return Summary(
        city=report.name,
        date=report.day,
        launch_day=report.launch_day,
        is_complete=not (report.outcome.blocking or report.store_fault),
        actions=[Action.model_validate(check, from_attributes=True) for check in actions],
        figures=list(_headlines(report)),
        paused=[
            Paused(restaurant_id=row.sales.restaurant_id, name=row.sales.name, reason=row.paused_for or "")
            for row in report.restaurants("paused")
        ],
    )


def _headlines(report: Report) -> Iterator[Headline]:
    for name in HEADLINES if report.days else ():
        metric, today = METRICS[name], report.breakdowns.get((name, f"day:{report.day}"))
        if (value := report.figures[name, "all"].value) is not None:
            last_day = metric.show(today.value) if today and today.value is not None else None
            yield Headline(title=metric.title, value=metric.show(value), period=period(report), last_day=last_day)


def past_outcomes(files: Files, cities: Iterable[str], day: date) -> dict[str, CityOutcome]:
    """As the day's newest run recorded them. Where that record has been pruned, the city's log has the gist."""
    recorded = {
        city: outcome
        for run in reversed([run for run in recent_runs(files) if run.date == day and run.kind != "training"])
        for city, outcome in run.cities.items()
        if outcome.blocking or outcome.release_id  # Or else the run stopped part of the way.
    }
    return {city: recorded.get(city) or _from_log(files, city, day) for city in cities}


def _from_log(files: Files, city: str, day: date) -> CityOutcome:
    entry = CityLog(files, city).newest()
    live = entry.live.release_id if entry else None
    for release in newest_first(entry.releases) if entry else ():
        if release.date == day:
            return CityOutcome(result="stored", release_id=release.release_id, live_release_id=live)
    absent = Failure(check="store", message=f"The store holds no release for {day}. Has that night run?")
    return CityOutcome(failures=[absent], live_release_id=live)
