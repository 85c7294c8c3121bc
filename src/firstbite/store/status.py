"""What is live in each city, how old it is, and what is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.formats import Manifest
from firstbite.store.releases import read_manifest, verify
from firstbite.store.runs import RunRecord

# A daily schedule may start almost a day after a city's midnight, and the next one a day after that.
MAX_RELEASE_HOURS = 52.0
MAX_MODEL_DAYS = 21  # Two weekly runs may fail, or keep the old model.


@dataclass(frozen=True)
class Probe:
    now: datetime
    release_hours: float
    model_days: int

    def alarms(self, manifest: Manifest) -> list[str]:
        zone, alarms = ZoneInfo(manifest.city.timezone), []
        hours = (self.now - datetime.combine(manifest.date + timedelta(1), time(), zone)) / timedelta(hours=1)
        if hours > self.release_hours:
            alarms.append(f"The release's day ended {hours:,.0f} hours ago, and the limit is {self.release_hours:g}.")
        trained = manifest.model.trained_through
        if trained and (days := (self.now.astimezone(zone).date() - trained).days) > self.model_days:
            alarms.append(f"The model's last day was {days:,} days ago, and the limit is {self.model_days}.")
        return alarms


def last_nights(runs: Iterable[RunRecord], published: Iterable[str]) -> dict[str, RunRecord]:
    """Each city's newest nightly run. It reads no further back than it must, but does see all of the last night."""
    found: dict[str, RunRecord] = {}
    wanted, newest = set(published), None
    for run in (run for run in runs if run.kind == "night"):
        newest = newest or run.date
        if run.date != newest and wanted <= found.keys():
            break
        # A run that failed before it read the calendar failed for every city.
        for city in run.cities or wanted:
            if city in wanted or run.date == newest:
                found.setdefault(city, run)
    return found


def city_status(files: Files, city: str, last: RunRecord | None, probe: Probe) -> dict[str, Any]:
    """`alarms` are the problems that make the probe fail."""
    status: dict[str, Any] = {"release_id": None, "date": None, "exploration_share": None, "held": False}
    alarms = []
    try:
        if entry := CityLog(files, city).newest():
            live = entry.live
            status |= {"release_id": live.release_id, "date": str(live.date), "held": entry.held}
            status |= {"blocked_restaurants": entry.blocked, "releases": [kept.release_id for kept in entry.releases]}
            manifest = read_manifest(files, live)
            today = probe.now.astimezone(ZoneInfo(manifest.city.timezone)).date()
            status |= {
                "exploration_share": manifest.city.exploration_share(live.date + timedelta(1)),
                "days_behind": max(0, (today - live.date).days - 1),  # Yesterday's release is as fresh as one can be.
                "model_id": manifest.model.model_id,
            }
            alarms += probe.alarms(manifest)
            verify(files, live)
    except StoreError as error:
        alarms.append(str(error))

    problems = list(alarms)
    if last and last.error:
        problems.append(f"The run for {last.date} failed: {last.error}")
    elif last and (outcome := last.cities.get(city)):
        problems += [f"The run for {last.date} was blocked: {one.message}" for one in outcome.blocking]
        problems += [*outcome.warnings, *outcome.exploration_warnings]
    return status | {"problems": problems, "alarms": alarms}
