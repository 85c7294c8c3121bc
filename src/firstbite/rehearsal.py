"""Runs a night's jobs against a store that is thrown away, for the commands that publish nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.launch import readiness
from firstbite.launch.checks import Check
from firstbite.launch.portability import check_portability
from firstbite.night import Asked, Night
from firstbite.runner import BUILDING, READING, open_night, run_jobs
from firstbite.scratch import scratch_folder
from firstbite.store.files import Files
from firstbite.store.folder import Folder
from firstbite.store.formats import City

READ = ("ingest",)
SHEET = ("popularity", "starters")


@contextmanager
def rehearse(jobs: Sequence[str], input_folder: Files, day: date, settings: Settings, asked: Asked) -> Iterator[Night]:
    with (
        scratch_folder() as store,
        open_night(input_folder, Folder(store), day, settings, asked) as night,
    ):
        night.has_store = False
        run_jobs(jobs, night)
        yield night


def check_launch(
    input_folder: Files, settings: Settings, city: City, day: date, spark_master: str | None
) -> list[Check]:
    """Builds the city's release as that night would, and judges what comes out."""
    asked = Asked(cities=[city.name], is_check=True, spark_master=spark_master)
    with rehearse((*READING, *BUILDING), input_folder, day, settings, asked) as night:
        outcome = night.record.cities[city.name]
        buildable = readiness.buildable(outcome, night.record.tables["restaurants"])
        if outcome.blocking:
            return [buildable]
        release = ReleaseLoader(night.files).load(night.staged[city.name])
        served = release.market.day_served
        visits = night.engine.rows("SELECT expected_daily_visits AS n FROM cities WHERE city = $city", city=city.name)
        return [
            buildable,
            readiness.portability(check_portability(night.logs, city.name)),
            readiness.diets(release),
            readiness.supply(release, served),
            readiness.starter_coverage(release, served, outcome.sheet_mistakes),
            readiness.view_floor(release, visits[0]["n"]),
        ]
