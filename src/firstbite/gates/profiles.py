"""Sums up each city's days and catalogue as small tables for the suites to judge. They hold no user's values."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from functools import reduce

import pandas as pd

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.gates import variation
from firstbite.gates.coordinates import misreading
from firstbite.gates.queries import fetch_query, fetch_table
from firstbite.store.formats import City
from firstbite.store.runs import Failure

_LAUNCH_DAYS = 42  # No growth is too fast in a city's first six weeks.
_ABANDONED_DAYS = 14  # An impression log that has been silent this long is no longer kept, and no longer judged.

CityDays = Collection[tuple[str, pd.Timestamp]]


def profile_restaurants(engine: Engine) -> pd.DataFrame:
    """Returns a row for each city. The engine must hold `customer_days`."""
    cities = fetch_query(engine, "catalogues").to_pandas()
    mistakes = [*map(misreading, cities.timezone, cities.lat.astype(float), cities.lon.astype(float), strict=True)]
    return cities.assign(
        unusable_share=(cities.set_aside / (cities.restaurants + cities.set_aside + 10)).round(3),
        far_share=((cities.far - 1) / (cities.located + 1)).clip(lower=0).round(3),
        mistake=mistakes,
        is_misplaced=[int(mistake is not None) for mistake in mistakes],
    )


def profile_logs(engine: Engine, settings: Settings, cities: Mapping[str, City], last: date) -> dict[str, pd.DataFrame]:
    """Returns each log's row for each city and day since its first event. The engine must hold `customer_days`."""
    activity, mixes = (fetch_query(engine, name).to_pandas(date_as_object=False) for name in ("activity", "mixes"))
    # A day that was declared closed is neither judged nor part of any baseline.
    closed = {(city, pd.Timestamp(day)) for city in cities for day in settings.city(city).closed_days}
    launches = pd.Series({name: pd.Timestamp(city.launch_date) for name, city in cities.items()})
    profiles = {}
    for log in "orders", "impressions":
        active, mixed = (rows[(rows.log == log) & (rows.day <= pd.Timestamp(last))] for rows in (activity, mixes))
        if len(judged := launches if log == "orders" else launches[launches.index.isin(mixed.city)]):
            days = _measure_volumes(active[active.city.isin(judged.index)], judged, pd.Timestamp(last), closed)
            days = reduce(pd.DataFrame.join, _measure_mixes(mixed, closed), days).reset_index()
            profiles[log] = days if log == "orders" else days[~(days.silent_days > _ABANDONED_DAYS)]
    return profiles


def _measure_volumes(activity: pd.DataFrame, launches: pd.Series, last: pd.Timestamp, closed: CityDays) -> pd.DataFrame:
    """A city with no events at all gets one row, for the last day."""
    first_days = activity.groupby("city").day.min()
    empty_days = ((last - launches.drop(first_days.index)).dt.days + 1).clip(lower=0)
    silent = pd.DataFrame({"day": last, "customers": 0, "silent_days": 0, "empty_days": empty_days})
    silent = silent.rename_axis("city").set_index("day", append=True)
    every_day = ((city, day) for city, first in first_days.items() for day in pd.date_range(first, last))
    if not (calendar := [city_day for city_day in every_day if city_day not in closed]):
        return silent
    hourly = activity.pivot(index=["city", "day"], columns="hour", values="active")
    hourly = hourly.reindex(pd.MultiIndex.from_tuples(calendar, names=["city", "day"]), columns=range(24))
    hourly = hourly.fillna(0).astype(int)
    days = variation.volume(hourly.sum(axis=1)).join(variation.cut_off(hourly))
    age = days.index.get_level_values("day") - launches[days.index.get_level_values("city")].to_numpy()
    days.loc[age < pd.Timedelta(days=_LAUNCH_DAYS), "surge"] = None
    # Test orders before a launch, and the first day itself, follow no pattern.
    days.loc[age <= pd.Timedelta(0), ["silence_surprise", "drop_surprise", "cut_off_surprise"]] = 0
    return pd.concat([days, silent]).sort_index() if len(silent) else days


def _measure_mixes(mixes: pd.DataFrame, closed: CityDays) -> Iterator[pd.DataFrame]:
    mixes = mixes.set_index(["city", "day"]).sort_index()
    for measure, counts in mixes[~mixes.index.isin(closed)].groupby("measure"):
        yield variation.rise(counts.hits, counts.trials).add_prefix(f"{measure}_")
        if measure == "set_aside":  # A handful of rows says little about an export.
            yield (counts.hits / (counts.trials + 10)).round(3).to_frame("unusable_share")


def unread_files(engine: Engine, cities: Iterable[str]) -> list[tuple[str, Failure]]:
    """Returns a failure for each unreadable file of a single city, which leaves nothing to profile."""
    names = {name.lower(): name for name in cities}
    return [
        (names[row["city"].lower()], Failure(check=f"{row['log']}.unreadable", message=row["fault"]))
        for row in fetch_table(engine, "unread_files").to_pylist()
        if row["city"].lower() in names
    ]
