"""What people should be told, as a function of the store's state and the time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, Literal

from firstbite.alerts.settings import AlertSettings
from firstbite.errors import NotReadyError, passing_over_damage
from firstbite.launch.checks import LABELS
from firstbite.report.summary import Summary, newest_summary
from firstbite.store.files import Files, city_key
from firstbite.store.formats import Document
from firstbite.store.runs import recent_runs
from firstbite.store.status import Probe, end_of, store_status

Team = Literal["data", "launch"]
FEEDS, SUMMARY = "feeds", "summary"
_NIGHTLY_UTC_HOUR, _NIGHT_HOURS = 2, 6  # The nightly DAG's default schedule, and the time that it is given.
_RUNBOOK = "The runbook in docs/operating.md says what to do."


class Alert(Document):
    city: str
    topic: str  # A city has at most one open alert on a topic.
    causes: list[str] = []  # An open alert is sent again only for a new cause. One with none may follow from any.
    team: Team = "data"
    title: str  # Alerts with the same title go in one message.
    text: str
    advice: str = ""
    subject: str = ""  # What it is about, where the title does not say.

    @property
    def key(self) -> str:
        return f"{city_key(self.city)}/{self.topic}"


@dataclass
class Conditions:
    alerts: list[Alert] = field(default_factory=list)
    unknown: set[str] = field(default_factory=set)  # Cities, by key, whose open alerts cannot be called cleared.


def conditions(files: Files, settings: AlertSettings, now: datetime) -> Conditions:
    cities = store_status(files, Probe(now, settings.max_release_hours, settings.max_model_days))
    if not cities:
        return Conditions([_first_run_failed(files)])
    state = Conditions()
    for city, status in cities.items():
        feeds, summary, is_read = _feeds(city, status, settings, now), None, False
        with passing_over_damage():
            summary, is_read = newest_summary(files, city), True
        state.alerts += [feeds] if feeds else _model(city, status)
        state.alerts += _from_report(city, summary) if summary else ()
        is_unfinished = status["last_night"] and status["last_night"]["result"] != "passed"
        if feeds or is_unfinished or not is_read or (summary and not summary.is_complete):
            state.unknown.add(city_key(city))
    return state


def _first_run_failed(files: Files) -> Alert:
    if not ((run := next(recent_runs(files), None)) and run.error):
        raise NotReadyError(f"{files.root} holds no night to alert on. Check the path, or run `firstbite run`.")
    text = f"The run for {run.date} failed: {run.error}"
    return Alert(city="All cities", topic=FEEDS, causes=["error"], title="The night failed", text=text)


def _feeds(city: str, status: Mapping[str, Any], settings: AlertSettings, now: datetime) -> Alert | None:
    """A blocked night makes the next one late and the release stale. They are one trouble, so only the root is told."""

    def alert(title: str, causes: list[str], *lines: str, advice: str = _RUNBOOK) -> Alert:
        serving = f"Customers get the feeds built from {status['date']}." if status["date"] else "It has no feeds."
        return Alert(
            city=city, topic=FEEDS, causes=causes, title=title, text="\n".join([*lines, serving]), advice=advice
        )

    def is_late(day: date) -> bool:
        return now > _deadline(end_of(day, status["timezone"]), settings)

    alarms, night = dict(zip(status["alarm_kinds"], status["alarms"], strict=True)), status["last_night"]
    if "damaged" in alarms:
        return alert("The published feeds are damaged", ["damaged"], alarms["damaged"])
    if night and (reasons := night["reasons"]):
        day = date.fromisoformat(night["date"])
        has_time = night["result"] == "waiting" and end_of(day, status["timezone"]) <= now and not is_late(day)
        if not has_time:
            what = "failed" if night["result"] == "failed" else "was blocked"
            return alert(f"The night {what}", sorted(reasons), f"The run for {day} {what}:", *reasons.values())
    if "unpublished" in alarms:
        return alert("The city has launched with no feeds", [], alarms["unpublished"])
    if "stale_release" in alarms and status["held"]:
        advice = "The city was rolled back, and is held. Resume it in the console, or with `firstbite resume`."
        return alert("The release is stale", [], alarms["stale_release"], advice=advice)
    advice = "See that the scheduler is running, and that the exports have arrived."
    if "stale_release" in alarms:
        return alert("The release is stale", [], alarms["stale_release"], advice=advice)
    if status["date"] and is_late(missing := date.fromisoformat(status["newest_date"]) + timedelta(1)):
        return alert("The night is late", [], f"Nothing has been published for {missing}.", advice=advice)
    return None


def _deadline(midnight: datetime, settings: AlertSettings) -> datetime:
    """Returns when the night of a day that ended at this moment, in UTC, is late."""
    if settings.late_hours is not None:
        return midnight + timedelta(hours=settings.late_hours)
    start = midnight.replace(hour=_NIGHTLY_UTC_HOUR, minute=0)
    return start + timedelta(days=start < midnight, hours=_NIGHT_HOURS)


def _model(city: str, status: Mapping[str, Any]) -> Iterator[Alert]:
    for kind, text in zip(status["alarm_kinds"], status["alarms"], strict=True):
        if kind == "stale_model":
            advice = "Feeds are still built with it. See why the weekly training fails or keeps the old model."
            yield Alert(city=city, topic="model", title="The model is stale", text=text, advice=advice)


def _from_report(city: str, summary: Summary) -> Iterator[Alert]:
    if summary.is_complete:
        for paused in summary.paused:
            yield Alert(
                city=city,
                topic=f"paused {paused.restaurant_id}",
                team="launch",
                title="A new restaurant is paused",
                text=f"{paused.name} ({paused.restaurant_id}) is no longer explored, because of {paused.reason}.",
                advice="Call and find out why. Customers can still find it, unless you block it.",
                subject=paused.name,
            )
        for action in summary.actions:
            if action.topic:
                text = "\n".join([action.summary, *action.details])
                yield Alert(city=city, topic=action.topic, team="launch", title=action.title, text=text)
    yield Alert(
        city=city,
        topic=SUMMARY,
        causes=[f"{summary.date} {'whole' if summary.is_complete else 'blocked'}"],
        team="launch",
        title=f"Daily summary for {summary.date.day} {summary.date:%B %Y}",
        text="\n".join(_summary_lines(summary)),
    )


def _summary_lines(summary: Summary) -> Iterator[str]:
    if summary.launch_day:
        yield f"Day {summary.launch_day} of the launch."
    for figure in summary.figures:
        whole = f"{figure.value} for {figure.period}"
        is_one_day = summary.launch_day == 1 or figure.last_day is None
        yield f"{figure.title}: {whole}" if is_one_day else f"{figure.title}: {figure.last_day} on the day, {whole}"
    for action in summary.actions:
        yield f"{LABELS[action.verdict]}: {action.title}."
    if not summary.actions:
        yield "Nothing needs action."
