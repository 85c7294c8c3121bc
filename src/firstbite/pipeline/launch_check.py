"""Builds a city's release as its night would, and judges whether it is fit to launch with."""

from datetime import date

from firstbite import progress
from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.launch import readiness
from firstbite.launch.checks import Check
from firstbite.launch.habits import Habits
from firstbite.launch.portability import check_portability
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run
from firstbite.pipeline.outputs import GatedReleases, StagedReleases
from firstbite.store.files import Files
from firstbite.store.formats import City


def check_launch(source: Files, settings: Settings, city: City, day: date, spark_master: str | None) -> list[Check]:
    options = RunOptions(cities=[city.name], is_check=True, spark_master=spark_master)
    with dry_run(source, day, settings, options, validate=True) as run:
        run.get(GatedReleases)
        context = run.context
        outcome = context.record.cities[city.name]
        buildable = readiness.buildable(outcome, context.record.tables["restaurants"])
        if outcome.blocking:
            return [buildable]
        release = ReleaseLoader(context.store).load(run.get(StagedReleases).releases[city.name])
        served = release.market.day_served
        visits = context.engine.rows("SELECT expected_daily_visits AS n FROM cities WHERE city = $city", city=city.name)
        habits = Habits.of(context.engine)
        reach = readiness.Reach.of(release, served, habits)
        with progress.step("Forecast the views"):
            view_floor = readiness.view_floor(release, served, habits, visits[0]["n"])
        return [
            buildable,
            readiness.portability(*check_portability(run.logs, city.name)),
            readiness.diets(release),
            readiness.supply(release, reach),
            readiness.starter_coverage(release, served, reach, outcome.sheet_mistakes),
            view_floor,
        ]
