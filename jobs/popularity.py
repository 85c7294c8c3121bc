"""Sums up each city as it stands tonight."""

from datetime import timedelta

from firstbite.aggregate.vantages import Vantage, build_markets
from firstbite.night import Night
from firstbite.store.runs import Failure

TITLE = "Build popularity"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    first_day = night.day - timedelta(night.settings.popularity.history_days - 1)
    vantages = [Vantage(city, first_day, night.day) for city in night.passing]
    night.markets = dict(zip(night.passing, build_markets(night.engine, vantages), strict=True))
    closed = Failure(check="restaurants.empty", message="Every restaurant has closed. Check the closed_at column.")
    night.fail(({"city": city}, closed) for city, tables in night.markets.items() if not len(tables["popularity"]))
