"""Writes each city's release. Nothing points at it until it has passed the gate."""

from firstbite.assemble.contents import personal_contents, public_contents
from firstbite.assemble.lists import build_lists
from firstbite.client.release import ReleaseLoader
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.features.people import People, RowsByUser
from firstbite.night import Night
from firstbite.scorers.model import CityModel
from firstbite.store.formats import Totals
from firstbite.store.parquet import to_parquet
from firstbite.store.releases import stage_release, write_profiles, write_schemas

TITLE = "Write the lists and the releases"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    assert night.model is not None
    engine = night.engine
    model = ReleaseLoader(night.files).load_model(night.model)
    models = {city: CityModel(model, _market(night, city)) for city in night.passing}
    build_lists(engine, list(models.values()))
    engine.build("market/profiles", "release/listed_users", "release/totals")
    lists, users = engine.split("lists"), engine.split("listed_users")
    totals = {row["city"]: Totals.model_validate(row) for row in engine.rows("SELECT * FROM totals")}
    profiles = engine.fetch("SELECT * FROM profiles ORDER BY user_id").combine_chunks()

    write_schemas(night.files)
    stored_profiles, by_user = write_profiles(night.files, to_parquet(profiles)), RowsByUser(profiles)
    for vantage, (city, tables) in enumerate(night.markets.items()):
        if city in models:
            market = models[city].market
            night.staged[city] = stage_release(
                night.files,
                city=night.cities[city],
                day=night.day,
                totals=totals[city],
                model=night.model,
                profiles=stored_profiles,
                public=public_contents(market, tables, lists[vantage]),
                personal=personal_contents(models[city], People(market, by_user, tables), tables, users[vantage]),
            )


def _market(night: Night, city: str) -> Market:
    trading = set(night.markets[city]["restaurant_stats"]["restaurant_id"].to_pylist())
    restaurants = [one for one in night.restaurants[city] if one.restaurant_id in trading]
    return Market(Catalogue(night.cities[city], restaurants), night.day, night.markets[city])
