"""Sums up each city as it stands tonight."""

from datetime import timedelta

from firstbite.aggregate.vantages import Vantage, build_markets, build_people
from firstbite.gates.bursts import burst_warnings
from firstbite.night import Night
from firstbite.store.runs import Failure

TITLE = "Build popularity"
NEEDS_A_PASSING_CITY = True

_ALL_CLOSED = Failure(check="restaurants.empty", message="Every restaurant has closed. Check the closed_at column.")


def run(night: Night) -> None:
    night.trained = night.live_model()
    if night.trained is None:
        night.note("With no trained model, feeds rank by popularity and distance.")
    first_day, cities = night.day - timedelta(night.settings.popularity.history_days - 1), night.passing
    skipped = sorted(day for city in cities for day in night.days_left_out(city))
    for city, day in skipped:
        if day > night.day - timedelta(7):
            night.note(f"{city}: {day} fails its gate, so the lists leave it out until its data is corrected.")
    build_markets(night.engine, [Vantage(city, first_day, night.day) for city in cities], skipped)
    for city, warning in burst_warnings(night.engine):
        night.warn(city, warning)
    build_people(night.engine, "release/askers")
    night.open_drafts()
    for city in cities:
        if city not in night.drafts:
            night.record.cities[city].failures.append(_ALL_CLOSED)
