"""What is live in each city, how old it is, and what is wrong."""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.releases import read_manifest, verify
from firstbite.store.runs import RunRecord


def city_status(files: Files, city: str, runs: list[RunRecord], now: datetime) -> dict[str, Any]:
    status: dict[str, Any] = {"release_id": None, "date": None, "exploration_share": None, "held": False}
    problems = []
    try:
        if entry := CityLog(files, city).newest():
            live = entry.live
            status |= {"release_id": live.release_id, "date": str(live.date), "held": entry.held}
            status |= {"blocked_restaurants": entry.blocked, "releases": [kept.release_id for kept in entry.releases]}
            manifest = read_manifest(files, live)
            status |= {
                "exploration_share": manifest.city.exploration_share(live.date + timedelta(1)),
                # Yesterday's release is as fresh as one can be.
                "days_behind": max(0, (now.astimezone(ZoneInfo(manifest.city.timezone)).date() - live.date).days - 1),
                "model_id": manifest.model.model_id,
            }
            verify(files, live)
    except StoreError as error:
        problems.append(str(error))

    last = next((run for run in runs if city in run.cities or (run.error and not run.cities)), None)
    if last and last.error:
        problems.append(f"The run for {last.date} failed: {last.error}")
    elif last:
        problems += [f"The run for {last.date} was blocked: {one.message}" for one in last.cities[city].blocking]
        problems += last.cities[city].warnings
    return status | {"problems": problems}
