"""Judges every city's days. A failure on the run's own day blocks the city, and an earlier day is only left out."""

import pandas as pd

from firstbite.gates.profiles import DayProfiles, unread_files
from firstbite.gates.users import profile_users
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    Verdicts,
)


@job("Validate the input", "input")
def validate(context: RunContext, clean: CleanTables) -> Verdicts:
    engine, suites = context.engine, context.suites
    profiles, failures = (
        DayProfiles(engine, context.settings, clean.cities, context.day),
        unread_files(engine, clean.cities),
    )
    lacking = [city for city, _ in failures]
    for suite, rows in ("restaurants", profiles.catalogues), ("users", profile_users(engine)):
        failures += [(row["city"], failure) for row, failure in suites.failures(suite, rows)]

    failed = set()
    for log, days in profiles.of(clean.cities).items():
        is_tonight = days.day == pd.Timestamp(context.day)
        tonight = list(suites.failures(log, days[is_tonight]))
        failures += [(row["city"], failure) for row, failure in tonight]
        earlier = suites.failures(log, days[~is_tonight], documented=False)
        failed |= {(row["city"], row["day"].date(), failure.check) for row, failure in (*tonight, *earlier)}
        # Nobody knows which days an unread file held.
        failed |= {
            (row.city, row.day.date(), f"{log}.unreadable") for row in days[days.city.isin(lacking)].itertuples()
        }

    context.engine.build("gates/customer_cities", "gates/heavy_users")
    for row in context.engine.rows("SELECT * FROM heavy_users ORDER BY city"):
        context.note(
            f"{row['city']}: {row['accounts']} account(s) did far more than a person would; their weight is capped."
        )
    # With no impressions, a day's orders are as good as those of a company that keeps none.
    failed_checks = {(city, day, check) for city, day, check in failed if check != "impressions.stale"}
    return Verdicts(failures=failures, failed_checks=failed_checks)
