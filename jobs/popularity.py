"""Sums up each city as it stands tonight."""

from datetime import timedelta

from firstbite.aggregate.vantages import Vantage, build_markets
from firstbite.assemble.draft import Draft
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.night import Night
from firstbite.scorers.model import CityModel
from firstbite.store.runs import Failure

TITLE = "Build popularity"
NEEDS_A_PASSING_CITY = True

_ALL_CLOSED = Failure(check="restaurants.empty", message="Every restaurant has closed. Check the closed_at column.")


def run(night: Night) -> None:
    first_day, cities = night.day - timedelta(night.settings.popularity.history_days - 1), night.passing
    markets = build_markets(night.engine, [Vantage(city, first_day, night.day) for city in cities])
    for vantage, (city, tables) in enumerate(zip(cities, markets, strict=True)):
        trading = set(tables["restaurant_stats"]["restaurant_id"].to_pylist())
        if restaurants := [one for one in night.restaurants[city] if one.restaurant_id in trading]:
            market = Market(Catalogue(night.cities[city], restaurants), night.day, tables)
            night.drafts[city] = Draft(vantage, tables, CityModel(night.model, market))
        else:
            night.record.cities[city].failures.append(_ALL_CLOSED)
