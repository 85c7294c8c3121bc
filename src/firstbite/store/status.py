"""What is live in each city, how old it is, and what is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.files import Files, city_key
from firstbite.store.formats import Manifest
from firstbite.store.launches import Launch, read_launches
from firstbite.store.releases import read_manifest, verify
from firstbite.store.runs import CityOutcome, RunRecord, recent_runs

# A daily schedule may start almost a day after a city's midnight, and the next one a day after that.
MAX_RELEASE_HOURS = 52.0
MAX_MODEL_DAYS = 21  # Two weekly runs may fail, or keep the old model.


def end_of(day: date, timezone: str) -> datetime:
    return datetime.combine(day + timedelta(1), time(), ZoneInfo(timezone)).astimezone(UTC)


@dataclass(frozen=True)
class Probe:
    now: datetime
    release_hours: float
    model_days: int

    def alarms(self, manifest: Manifest) -> dict[str, str]:
        """By kind."""
        zone, alarms = ZoneInfo(manifest.city.timezone), {}
        hours = (self.now - end_of(manifest.date, manifest.city.timezone)) / timedelta(hours=1)
        if hours > self.release_hours:
            alarms["stale_release"] = (
                f"The release's day ended {hours:,.0f} hours ago, and the limit is {self.release_hours:g}."
            )
        trained = manifest.model.trained_through
        if trained and (days := (self.now.astimezone(zone).date() - trained).days) > self.model_days:
            alarms["stale_model"] = f"The model's last day was {days:,} days ago, and the limit is {self.model_days}."
        return alarms

    def unpublished(self, launch: Launch | None, last_day: date) -> list[str]:
        """The alarms of a city with no release. `last_day` is the newest date that any night has run for."""
        remedy = "it has no release, so it has no feeds. Run its night, and mend what blocks it."
        if not launch or not launch.launch_date:
            return [f"Its launch date is not known, and {remedy}"]
        today = max(self.now.astimezone(ZoneInfo(launch.timezone or "UTC")).date(), last_day + timedelta(1))
        return [f"It launched on {launch.launch_date}, but {remedy}"] if launch.launch_date <= today else []


def last_nights(runs: Iterable[RunRecord], published: Iterable[str]) -> dict[str, RunRecord]:
    """The newest nightly run for each `city_key`. It sees all of the last night, and no further back than it must."""
    by_city: dict[str, RunRecord] = {}
    wanted, newest = set(map(city_key, published)), None
    for run in (run for run in runs if run.kind == "night"):
        newest = newest or run.date
        if run.date != newest and wanted <= by_city.keys():
            break
        # A run that failed before it read the calendar failed for every city.
        for city in map(city_key, run.cities or wanted):
            if city in wanted or run.date == newest:
                by_city.setdefault(city, run)
    return by_city


def store_status(files: Files, probe: Probe) -> dict[str, dict[str, Any]]:
    """For each city that has published, is in the calendar, or was in the last night."""
    published, launches = published_cities(files), read_launches(files)
    runs = last_nights(recent_runs(files), published)
    tried = [city for run in runs.values() for city in run.cities if runs.get(city_key(city)) is run]
    calendar = {city_key(launch.city): launch for launch in launches}
    # A city that has left the calendar and never published is of no more concern.
    names = {city_key(city): city for city in (*published, *([launch.city for launch in launches] or tried))}
    cities = {key: _city_status(files, name, runs.get(key), probe) for key, name in sorted(names.items())}
    days = [run.date for run in runs.values()] + [
        date.fromisoformat(state["date"]) for state in cities.values() if state["date"]
    ]
    for key, status in cities.items():
        if not status["release_id"] and not status["alarms"]:
            status["alarms"] = probe.unpublished(calendar.get(key), max(days, default=date.min))
            status["alarm_kinds"] = ["unpublished"] * len(status["alarms"])
            status["problems"] += status["alarms"]
        if "timezone" not in status:
            status["timezone"] = (calendar[key].timezone if key in calendar else None) or "UTC"
    return {names[key]: status for key, status in cities.items()}


def _city_status(files: Files, city: str, last: RunRecord | None, probe: Probe) -> dict[str, Any]:
    """`alarms` are the problems that make the probe fail."""
    status: dict[str, Any] = {"release_id": None, "date": None, "exploration_share": None, "held": False}
    alarms: list[tuple[str, str]] = []
    try:
        head = CityLog(files, city).read()
        alarms += [("damaged", head.damage)] if head.damage else []
        if entry := head.entry:
            live = entry.live
            status |= {"release_id": live.release_id, "date": str(live.date), "held": entry.held}
            status |= {"blocked_restaurants": entry.blocked, "releases": [kept.release_id for kept in entry.releases]}
            status["newest_date"] = str(max(kept.date for kept in (live, *entry.releases)))
            manifest = read_manifest(files, live)
            today = probe.now.astimezone(ZoneInfo(manifest.city.timezone)).date()
            status |= {
                "exploration_share": manifest.city.exploration_share(live.date + timedelta(1)),
                "days_behind": max(0, (today - live.date).days - 1),  # Yesterday's release is as fresh as one can be.
                "model_id": manifest.model.model_id,
                "model_date": str(trained) if (trained := manifest.model.trained_through) else None,
                "timezone": manifest.city.timezone,
            }
            alarms += probe.alarms(manifest).items()
            verify(files, live)
    except StoreError as error:
        alarms.append(("damaged", str(error)))

    status |= {"alarms": [message for _, message in alarms], "alarm_kinds": [kind for kind, _ in alarms]}
    problems = list(status["alarms"])
    outcomes = {city_key(name): outcome for name, outcome in last.cities.items()} if last else {}
    if last and last.error:
        problems.append(f"The run for {last.date} failed: {last.error}")
    elif last and (outcome := outcomes.get(city_key(city))):
        problems += [f"The run for {last.date} was blocked: {failure.message}" for failure in outcome.blocking]
        problems += [*outcome.warnings, *outcome.exploration_warnings]
    night = _last_night(last, outcomes.get(city_key(city))) if last else None
    return status | {"problems": problems, "last_night": night}


def _last_night(run: RunRecord, outcome: CityOutcome | None) -> dict[str, Any]:
    failures = outcome.blocking if outcome else []
    reasons = {failure.check: failure.message for failure in failures}
    if run.error:
        result, reasons = "failed", {"error": run.error}
    elif failures:
        result = "waiting" if all(failure.may_pass_later for failure in failures) else "blocked"
    else:
        result = "passed" if outcome and outcome.release_id else "running"
    return {"date": str(run.date), "result": result, "reasons": reasons}
