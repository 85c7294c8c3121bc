"""Judges the input's newest day, which may block a city. An earlier day that fails is only left out."""

import pandas as pd

from firstbite.gates.profiles import unread_files
from firstbite.gates.users import profile_users
from firstbite.night import Night

TITLE = "Validate the input"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    unread = unread_files(night.engine, night.cities)
    night.fail(({"city": city}, failure) for city, failure in unread)
    night.fail(night.judge.failures("restaurants", night.day_profiles.catalogues))
    night.fail(night.judge.failures("users", profile_users(night.engine)))
    for log, days in night.day_profiles.of(night.record.cities).items():
        night.fail(night.judge.failures(log, days[days.day == pd.Timestamp(night.day)]))

    night.engine.build("gates/customer_cities", "gates/heavy_users")
    for row in night.engine.rows("SELECT * FROM heavy_users ORDER BY city"):
        night.note(
            f"{row['city']}: {row['accounts']} account(s) did far more than a person would; their weight is capped."
        )
