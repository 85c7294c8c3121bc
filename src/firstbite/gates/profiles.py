"""Sums up the input as small tables for the suites to judge. They hold no user's values."""

from collections.abc import Iterable, Mapping
from datetime import date

import pandas as pd

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.gates import variation
from firstbite.gates.coordinates import misreading
from firstbite.store.formats import City
from firstbite.store.runs import Failure

_LAUNCH_DAYS = 42  # No growth is too fast in a city's first six weeks.
_ABANDONED_DAYS = 14  # An impression log that has been silent this long is no longer kept, and no longer judged.


class DayProfiles:
    """For orders and for impressions: one row for each city and day, from the city's first event to the run's day.

    `catalogues` has one row for each city.
    """

    def __init__(self, engine: Engine, settings: Settings, cities: Mapping[str, City], day: date) -> None:
        engine.build("gates/customer_days", "gates/activity", "gates/mixes", "gates/catalogues")
        engine.drop("customer_days")
        self.catalogues = _profile_catalogues(engine.frame("SELECT * FROM catalogues ORDER BY city"))
        self._activity = dict(list(engine.frame("SELECT * FROM activity").groupby(["log", "city"])))
        self._mixes = dict(list(engine.frame("SELECT * FROM mixes ORDER BY day").groupby(["log", "city"])))
        self._settings, self._cities, self._day = settings, cities, pd.Timestamp(day)
        self._done: dict[tuple[str, str], pd.DataFrame] = {}

    def of(self, names: Iterable[str]) -> dict[str, pd.DataFrame]:
        known = [name for name in names if name in self._cities]
        logs = {"orders": known, "impressions": [name for name in known if ("impressions", name) in self._mixes]}
        return {
            log: pd.concat([self._days(log, name) for name in own], ignore_index=True)
            for log, own in logs.items()
            if own
        }

    def _days(self, log: str, name: str) -> pd.DataFrame:
        if (key := (log, name)) not in self._done:
            closed = pd.to_datetime(self._settings.city(name).closed_days)
            days = _profile(self._activity.get(key), self._mixes.get(key), self._cities[name], self._day, closed)
            self._done[key] = days if log == "orders" else days[~(days.silent_days > _ABANDONED_DAYS)]
        return self._done[key]


def _profile(
    activity: pd.DataFrame | None, mixes: pd.DataFrame | None, city: City, last: pd.Timestamp, closed: pd.DatetimeIndex
) -> pd.DataFrame:
    launch = pd.Timestamp(city.launch_date)
    if activity is None:
        days = pd.DataFrame({"customers": 0, "silent_days": 0, "empty_days": max(0, (last - launch).days + 1)}, [last])
    else:
        # A day that was declared closed is neither judged nor part of any baseline.
        calendar = pd.date_range(activity.day.min(), last).difference(closed)
        hourly = activity.pivot(index="day", columns="hour", values="active")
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
    """A city's own file that cannot be read leaves nothing to profile, and blocks it outright."""
    names = {name.lower(): name for name in cities}
    return [
        (names[row["city"].lower()], Failure(check=f"{row['log']}.unreadable", message=row["fault"]))
        for row in engine.rows("SELECT log, city, fault FROM unread_files ORDER BY log, city, fault")
        if row["city"].lower() in names
    ]


def _profile_catalogues(cities: pd.DataFrame) -> pd.DataFrame:
    mistakes = [*map(misreading, cities.timezone, cities.lat.astype(float), cities.lon.astype(float), strict=True)]
    return cities.assign(
        unusable_share=(cities.set_aside / (cities.restaurants + cities.set_aside + 10)).round(3),
        far_share=((cities.far - 1) / (cities.located + 1)).clip(lower=0).round(3),
        mistake=mistakes,
        is_misplaced=[int(mistake is not None) for mistake in mistakes],
    )
