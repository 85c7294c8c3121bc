"""The files of one city's release, as bytes."""

from datetime import datetime, time

import numpy as np
import pyarrow as pa

from firstbite.assemble.draft import Draft
from firstbite.features.evidence import gather_evidence
from firstbite.features.market import MARKET_TABLES
from firstbite.features.people import PEOPLE_TABLES, People, RowsByUser
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers, in_batches
from firstbite.features.shortlist import rules, shortlist
from firstbite.scorers.model import CityModel
from firstbite.store.formats import ReadyLists, Restaurants
from firstbite.store.parquet import to_parquet

_USER_LISTS = pa.schema({"user_id": pa.string(), "meal": pa.string(), "restaurant_ids": pa.list_(pa.string())})


def public_contents(draft: Draft, lists: ReadyLists) -> dict[str, bytes]:
    return {
        "restaurants.json": Restaurants(restaurants=list(draft.model.market.catalogue.restaurants)).to_bytes(),
        "lists.json": lists.to_bytes(),
        "exploration.json": draft.newcomers.to_bytes(),
        "starters.json": draft.starter_lists.to_bytes(),
        **{f"{name}.parquet": to_parquet(draft.tables[name]) for name in MARKET_TABLES},
    }


def personal_contents(draft: Draft, profiles: RowsByUser, users: pa.Table) -> dict[str, bytes]:
    people = People(draft.model.market, profiles, draft.tables)
    return {
        "user_lists.parquet": to_parquet(_user_lists(draft.model, people, users)),
        **{f"{name}.parquet": to_parquet(draft.tables[name]) for name in PEOPLE_TABLES},
    }


def _user_lists(model: CityModel, people: People, users: pa.Table) -> pa.Table:
    """Each user's feed at their usual meal and last place. Opening hours are left to the reader."""
    market, catalogue = model.market, model.market.catalogue
    served = market.day_served
    hours = catalogue.city.meals
    ids, last_meal = np.array(catalogue.ids, object), list(hours)[-1]
    end_of_day = datetime.combine(served, time.max, catalogue.zone).timestamp()
    parts = [_USER_LISTS.empty_table()]
    for batch in in_batches(range(len(users)), market):
        rows = users.slice(batch[0], len(batch)).to_pylist()
        meals = [row["meal"] or last_meal for row in rows]
        times = [datetime.combine(served, time((hours[meal] + 1) % 24)) for meal in meals]
        requests = [
            Request.model_validate({"request_id": "list", "city": catalogue.city.name, "at": at, **row})
            for row, at in zip(rows, times, strict=True)
        ]
        shoppers = Shoppers(market, people, requests)
        met = rules(market, shoppers)
        allowed = met["in_range"] & met["diet"] & (catalogue.listed_at <= end_of_day)
        picks = shortlist(market, shoppers, allowed)
        ordered = np.take_along_axis(
            picks.restaurant, picks.best_first(model.scores(shoppers, gather_evidence(market, shoppers, picks))), 1
        )
        lists = [ids[row[:real]] for row, real in zip(ordered, picks.is_real.sum(1), strict=True)]
        parts.append(pa.table([[row["user_id"] for row in rows], meals, lists], schema=_USER_LISTS))
    return pa.concat_tables(parts).sort_by("user_id")
