"""The files of a report, and the outcome of a night that ran earlier."""

from collections.abc import Iterable
from datetime import date

from firstbite.report.actions import needs_action
from firstbite.report.facts import Report
from firstbite.report.page import render
from firstbite.report.sheet import as_csv
from firstbite.store.city_log import CityLog, newest_first
from firstbite.store.files import Files
from firstbite.store.runs import CityOutcome, Failure, recent_runs


def documents(report: Report, *, is_simulated: bool) -> dict[str, bytes]:
    """By suffix."""
    actions = needs_action(report)
    return {"csv": as_csv(report, actions), "html": render(report, actions, is_simulated=is_simulated).encode()}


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
