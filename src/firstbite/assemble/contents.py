"""The public files of one city's release, as bytes."""

from firstbite.assemble.draft import Draft
from firstbite.features.market import MARKET_TABLES
from firstbite.store.formats import ReadyLists, Restaurants
from firstbite.store.parquet import to_parquet


def public_contents(draft: Draft, lists: ReadyLists) -> dict[str, bytes]:
    return {
        "restaurants.json": Restaurants(restaurants=list(draft.model.market.catalogue.restaurants)).to_bytes(),
        "lists.json": lists.to_bytes(),
        "exploration.json": draft.newcomers.to_bytes(),
        "starters.json": draft.starter_lists.to_bytes(),
        **{f"{name}.parquet": to_parquet(draft.tables[name]) for name in MARKET_TABLES},
    }
