"""Writes each city's release. Nothing points at it until it has passed the gate."""

import numpy as np

from firstbite.assemble.contents import personal_contents, public_contents
from firstbite.client.release import ReleaseLoader
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.features.people import People, RowsByUser
from firstbite.night import Night
from firstbite.store.formats import Totals
from firstbite.store.parquet import to_parquet
from firstbite.store.releases import stage_release, write_profiles, write_schemas

TITLE = "Write the lists and the releases"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    assert night.model is not None
    engine = night.engine
    markets = {city: _market(night, city) for city in night.passing}
    open_meals = [
        (market.catalogue.ids[restaurant], list(market.catalogue.meals)[meal])
        for market in markets.values()
        for restaurant, meal in np.argwhere(market.catalogue.open_share())
    ]
    engine.put("open_meals", {"restaurant_id": str, "meal": str}, open_meals)
    engine.build("market/profiles", "release/lists", "release/listed_users", "release/totals")
    lists, users = engine.split("lists"), engine.split("listed_users")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    profiles = engine.fetch("SELECT * FROM profiles ORDER BY user_id").combine_chunks()

    write_schemas(night.files)
    stored_profiles, by_user = write_profiles(night.files, to_parquet(profiles)), RowsByUser(profiles)
    ranker = ReleaseLoader(night.files).load_ranker(night.model)
    for vantage, (city, tables) in enumerate(night.markets.items()):
        if market := markets.get(city):
            night.staged[city] = stage_release(
                night.files,
                city=night.cities[city],
                day=night.day,
                totals=totals[city],
                model=night.model,
                profiles=stored_profiles,
                public=public_contents(market, tables, lists[vantage]),
                personal=personal_contents(ranker, market, People(market, by_user, tables), tables, users[vantage]),
            )


def _market(night: Night, city: str) -> Market:
    trading = set(night.markets[city]["restaurant_stats"]["restaurant_id"].to_pylist())
    restaurants = [one for one in night.restaurants[city] if one.restaurant_id in trading]
    return Market(Catalogue(night.cities[city], restaurants), night.day, night.markets[city])
