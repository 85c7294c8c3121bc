"""Judges the input. The newest day may block a city; an earlier bad day only stays out of training."""

import pandas as pd

from firstbite.gates.profiles import profile_catalogues, profile_days, unread_files
from firstbite.night import Night

TITLE = "Validate the input"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    unread = unread_files(night.engine, night.cities)
    night.fail(({"city": city}, failure) for city, failure in unread)
    lacking = [city for city, _ in unread]
    night.fail(night.judge.failures("restaurants", profile_catalogues(night.engine)))
    for log, days in profile_days(night.engine, night.settings, night.cities, night.day).items():
        is_newest = days.day == pd.Timestamp(night.day)
        newest = night.judge.failures(log, days[is_newest])
        earlier = night.judge.failures(log, days[~is_newest], documented=False)
        night.fail(newest)
        night.unsound_days |= {(row["city"], row["day"].date()) for row, _ in newest + earlier}
        # Nobody knows which days an unread file held.
        night.unsound_days |= {(row.city, row.day.date()) for row in days[days.city.isin(lacking)].itertuples()}

    night.engine.build("gates/heavy_users")
    for row in night.engine.rows("SELECT * FROM heavy_users ORDER BY city"):
        night.note(
            f"{row['city']}: {row['accounts']} account(s) did far more than a person would; their weight is capped."
        )
