"""The files of one city's release, as bytes."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta
from itertools import product
from typing import Literal

import numpy as np
import pyarrow as pa

from firstbite.features.market import MARKET_TABLES, Market
from firstbite.features.people import PEOPLE_TABLES, People
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers, in_batches
from firstbite.features.shortlist import rules, shortlist
from firstbite.scorers.model import CityModel
from firstbite.store.formats import ReadyList, ReadyLists, Restaurants
from firstbite.store.parquet import to_parquet

_DIETS: tuple[Literal["any", "veg"], ...] = ("any", "veg")
_USER_LISTS = pa.schema({"user_id": pa.string(), "meal": pa.string(), "restaurant_ids": pa.list_(pa.string())})


def public_contents(market: Market, tables: Mapping[str, pa.Table], places: pa.Table) -> dict[str, bytes]:
    grouped = places.group_by(["area_key", "meal", "diet"], use_threads=False).aggregate([("restaurant_id", "list")])
    ids = {(row["area_key"], row["meal"], row["diet"]): row["restaurant_id_list"] for row in grouped.to_pylist()}
    lists = []
    for area, meal, diet in product(tables["areas"].to_pylist(), market.catalogue.meals, _DIETS):
        own = ids.get((area["area_key"], meal, diet), [])
        lists.append(ReadyList(area=area["area"] or None, meal=meal, diet=diet, no_supply=not own, restaurant_ids=own))
    return {
        "restaurants.json": Restaurants(restaurants=list(market.catalogue.restaurants)).to_bytes(),
        "lists.json": ReadyLists(lists=lists).to_bytes(),
        **{f"{name}.parquet": to_parquet(tables[name]) for name in MARKET_TABLES},
    }


def personal_contents(
    model: CityModel, people: People, tables: Mapping[str, pa.Table], users: pa.Table
) -> dict[str, bytes]:
    return {
        "user_lists.parquet": to_parquet(_user_lists(model, people, users)),
        **{f"{name}.parquet": to_parquet(tables[name]) for name in PEOPLE_TABLES},
    }


def _user_lists(model: CityModel, people: People, users: pa.Table) -> pa.Table:
    """Each user's feed at their usual meal and last place. Opening hours are left to the reader."""
    market, catalogue = model.market, model.market.catalogue
    served = max(market.day + timedelta(1), catalogue.city.launch_date)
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
        ordered = np.take_along_axis(picks.restaurant, picks.best_first(model.scores(shoppers, picks)), 1)
        lists = [ids[row[:real]] for row, real in zip(ordered, picks.is_real.sum(1), strict=True)]
        parts.append(pa.table([[row["user_id"] for row in rows], meals, lists], schema=_USER_LISTS))
    return pa.concat_tables(parts).sort_by("user_id")
