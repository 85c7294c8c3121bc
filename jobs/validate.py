"""Judges every city's days. A failure on the run's own day blocks the city, and an earlier day is only left out."""

from datetime import date

import pandas as pd

from firstbite.gates.contracts import check_tables
from firstbite.gates.overrides import FailedCheck
from firstbite.gates.profiles import profile_logs, profile_restaurants, unread_files
from firstbite.gates.queries import fetch_query
from firstbite.gates.suites import SuiteRunner
from firstbite.gates.users import profile_users
from firstbite.ingest.logs.cleaning import LOGS
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import CleanTables, Verdicts
from firstbite.pipeline.training import load_impressions

_BROKEN_DAYS = "private/broken_days"  # A night judges the contracts on its own day, and on these.


@job("Validate the input", "input")
def validate(context: RunContext, clean: CleanTables) -> Verdicts:
    engine, suites = context.engine, context.suites
    failures = unread_files(engine, clean.cities)
    lacking = [city for city, _ in failures]

    load_impressions(context, clean, context.day)
    broken_terms = [(row["city"], failure) for row, failure in check_tables(engine, suites, clean.cities)]
    failures += broken_terms
    failed = {(city, context.day, failure.check) for city, failure in broken_terms}
    failed |= _still_broken(context, clean)
    if broken_terms:
        context.store.write(f"{_BROKEN_DAYS}/{context.day}", b"")

    engine.build("gates/customer_days")
    for suite, rows in ("restaurants", profile_restaurants(engine)), ("users", profile_users(engine)):
        failures += [(row["city"], failure) for row, failure in suites.failures(suite, rows)]
    for log, days in profile_logs(engine, context.settings, clean.cities, context.day).items():
        is_tonight = days.day == pd.Timestamp(context.day)
        tonight = suites.failures(log, days[is_tonight])
        failures += [(row["city"], failure) for row, failure in tonight]
        earlier = suites.failures(log, days[~is_tonight], documented=False)
        failed |= {(row["city"], row["day"].date(), failure.check) for row, failure in (*tonight, *earlier)}
        # Nobody knows which days an unread file held.
        failed |= {
            (row.city, row.day.date(), f"{log}.unreadable") for row in days[days.city.isin(lacking)].itertuples()
        }

    engine.drop("customer_days")
    engine.build("gates/customer_cities")
    for row in fetch_query(engine, "heavy_users").to_pylist():
        context.note(
            f"{row['city']}: {row['accounts']} account(s) did far more than a person would; their weight is capped."
        )
    # With no impressions, a day's orders are as good as those of a company that keeps none.
    failed_checks = {(city, day, check) for city, day, check in failed if check != "impressions.stale"}
    return Verdicts(failures=failures, failed_checks=failed_checks)


def _still_broken(context: RunContext, clean: CleanTables) -> set[FailedCheck]:
    """Judges again the earlier days that broke a log's contract, so that they stay out until they are corrected."""
    engine, failed = context.engine, set()
    for day in (day for day in map(date.fromisoformat, context.store.names(_BROKEN_DAYS)) if day < context.day):
        load_impressions(context, clean, day)
        engine.parameters["day"] = day
        broken = check_tables(engine, SuiteRunner(), clean.cities, [log.name for log in LOGS])
        engine.parameters["day"] = context.day
        failed |= {(row["city"], day, failure.check) for row, failure in broken}
        if not broken:
            context.store.delete(f"{_BROKEN_DAYS}/{day}")
    return failed
