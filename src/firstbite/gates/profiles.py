"""Sums up each city's days and catalogue as small tables for the suites to judge. They hold no user's values."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from functools import cached_property
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.gates import variation
from firstbite.gates.coordinates import misreading
from firstbite.gates.queries import fetch_query, fetch_table
from firstbite.store.formats import City
from firstbite.store.runs import Failure

_LAUNCH_DAYS = 42  # No growth is too fast in a city's first six weeks.
_ABANDONED_DAYS = 14  # An impression log that has been silent this long is no longer kept, and no longer judged.


class DayCounts(NamedTuple):
    """The rows of sql/gates/activity.sql and mixes.sql. A day's rows depend on that day's events alone."""

    activity: pa.Table
    mixes: pa.Table


def count_days(engine: Engine) -> DayCounts:
    """Counts every day of the logs that is in the engine."""
    engine.build("gates/customer_days")
    counts = DayCounts(fetch_query(engine, "activity"), fetch_query(engine, "mixes"))
    engine.drop("customer_days")
    return counts


class DayProfiles:
    """Measures the days of each city's orders and impressions against its earlier days, up to the run's day.

    Given `counts` that were stored, it reads no events for that.
    """

    def __init__(
        self, engine: Engine, settings: Settings, cities: Mapping[str, City], day: date, counts: DayCounts | None = None
    ) -> None:
        self._engine, self._settings, self._cities, self._day = engine, settings, cities, pd.Timestamp(day)
        self._activity, self._mixes = (_by_log_and_city(rows, self._day) for rows in counts or count_days(engine))

    def of(self, cities: Iterable[str], days: Collection[date] | None = None) -> dict[str, pd.DataFrame]:
        """Returns each log's profile: a row for each city and day since its first event, or for `days` alone."""
        known = [city for city in cities if city in self._cities]
        logs = {"orders": known, "impressions": [city for city in known if ("impressions", city) in self._mixes]}
        asked = None if days is None else pd.to_datetime(list(days))
        return {
            log: pd.concat([self._profile(log, city, asked) for city in log_cities], ignore_index=True)
            for log, log_cities in logs.items()
            if log_cities
        }

    @cached_property
    def catalogues(self) -> pd.DataFrame:
        """The profile of the restaurants, with a row for each city. It reads the last 28 days of orders."""
        self._engine.build("gates/customer_days", as_view=True)
        cities = fetch_query(self._engine, "catalogues").to_pandas()
        self._engine.drop("customer_days")
        mistakes = [*map(misreading, cities.timezone, cities.lat.astype(float), cities.lon.astype(float), strict=True)]
        return cities.assign(
            unusable_share=(cities.set_aside / (cities.restaurants + cities.set_aside + 10)).round(3),
            far_share=((cities.far - 1) / (cities.located + 1)).clip(lower=0).round(3),
            mistake=mistakes,
            is_misplaced=[int(mistake is not None) for mistake in mistakes],
        )

    def _profile(self, log: str, city: str, asked: pd.DatetimeIndex | None) -> pd.DataFrame:
        closed = pd.to_datetime(self._settings.city(city).closed_days)
        activity, mixes = self._activity.get((log, city)), self._mixes.get((log, city))
        days = _measure_days(activity, mixes, self._cities[city], self._day, closed, asked)
        if log == "impressions":
            days = days[~(days.silent_days > _ABANDONED_DAYS)]
        return days if asked is None else days[days.day.isin(asked)]


def _by_log_and_city(counts: pa.Table, last: pd.Timestamp) -> dict[tuple[str, str], pd.DataFrame]:
    rows = counts.to_pandas(date_as_object=False).sort_values("day")
    return dict(list(rows[rows.day <= last].groupby(["log", "city"])))


def _measure_days(
    activity: pd.DataFrame | None,
    mixes: pd.DataFrame | None,
    city: City,
    last: pd.Timestamp,
    closed: pd.DatetimeIndex,
    asked: pd.DatetimeIndex | None,
) -> pd.DataFrame:
    """Returns the measures of one log in one city, from the earliest day that bears on those asked for."""
    launch = pd.Timestamp(city.launch_date)
    if activity is None:
        days = pd.DataFrame({"customers": 0, "silent_days": 0, "empty_days": max(0, (last - launch).days + 1)}, [last])
    else:
        # A day that was declared closed is neither judged nor part of any baseline.
        calendar = pd.date_range(activity.day.min(), last).difference(closed)
        if asked is not None:
            calendar = variation.days_needed(calendar, activity.day, asked.min())
        hourly = activity[activity.day.isin(calendar)].pivot(index="day", columns="hour", values="active")
        hourly = hourly.reindex(index=calendar, columns=range(24)).fillna(0).astype(int)
        days = variation.volume(hourly.sum(axis=1)).join(variation.cut_off(hourly))
        days.loc[days.index < launch + pd.Timedelta(days=_LAUNCH_DAYS), "surge"] = None
        # Test orders before a launch, and the first day itself, follow no pattern.
        days.loc[days.index <= launch, ["silence_surprise", "drop_surprise", "cut_off_surprise"]] = 0
    for measure, counts in [] if mixes is None else mixes.set_index("day").groupby("measure"):
        counts = counts[~counts.index.isin(closed)]
        days = days.join(variation.rise(counts.hits, counts.trials).add_prefix(f"{measure}_"))
        if measure == "set_aside":  # A handful of rows says little about an export.
            days["unusable_share"] = (counts.hits / (counts.trials + 10)).round(3)
    return days.rename_axis("day").reset_index().assign(city=city.name)


def unread_files(engine: Engine, cities: Iterable[str]) -> list[tuple[str, Failure]]:
    """Returns a failure for each unreadable file of a single city, which leaves nothing to profile."""
    names = {name.lower(): name for name in cities}
    return [
        (names[row["city"].lower()], Failure(check=f"{row['log']}.unreadable", message=row["fault"]))
        for row in fetch_table(engine, "unread_files").to_pylist()
        if row["city"].lower() in names
    ]
