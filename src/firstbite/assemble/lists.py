"""The ready-made lists: ranked in SQL from tonight's popularity, then led by the starter lists."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pyarrow as pa

from firstbite.assemble.draft import Draft
from firstbite.engines import Engine
from firstbite.explore.starters import Starters, mix
from firstbite.store.formats import ReadyList, ReadyLists

_DIETS: tuple[Literal["any", "veg"], ...] = ("any", "veg")


def build_lists(engine: Engine, drafts: Sequence[Draft], depth: int) -> list[ReadyLists]:
    open_meals: list[tuple[str, str]] = []
    guesses: list[tuple[str, float]] = []
    for draft in drafts:
        catalogue = draft.model.market.catalogue
        meals, is_open = list(catalogue.meals), catalogue.open_share(catalogue.meal_of_hour)
        open_meals += [(catalogue.ids[restaurant], meals[meal]) for restaurant, meal in np.argwhere(is_open)]
        guesses += zip(
            catalogue.ids, np.exp(draft.model.scorers.log_shift + draft.model.market.variety).tolist(), strict=True
        )
    starters = {one for draft in drafts for row in draft.starter_lists.rows for one in row.restaurant_ids}
    engine.put("open_meals", {"restaurant_id": str, "meal": str}, open_meals)
    engine.put("content_guesses", {"restaurant_id": str, "shift": float}, guesses)
    engine.put("starter_restaurants", {"restaurant_id": str}, zip(starters))
    engine.build("release/lists")
    places = engine.split("lists")
    return [_city_lists(draft, places[draft.vantage], depth) for draft in drafts]


def _city_lists(draft: Draft, places: pa.Table, depth: int) -> ReadyLists:
    market, catalogue = draft.model.market, draft.model.market.catalogue
    starters = Starters(draft.starter_lists, market)
    grouped = places.group_by(["area_key", "meal", "diet"], use_threads=False)
    rows = grouped.aggregate([("restaurant_id", "list"), ("share", "list")]).to_pylist()
    found = {
        (row["area_key"], row["meal"], row["diet"]): (row["restaurant_id_list"], row["share_list"]) for row in rows
    }
    lists = []
    for (area, key), meal, diet in product(
        enumerate(draft.tables["areas"]["area_key"].to_pylist()), catalogue.meals, _DIETS
    ):
        ids, chances = found.get((key, meal, diet), ([], []))
        led: list[str] = []
        shares = starters.shares(area, catalogue.meals[meal], market.day_served, catalogue.mask(ids))
        if shares is not None:
            at = [catalogue.index[one] for one in ids]
            mixed, is_starter = mix(
                np.array(chances) / sum(chances), shares[at], starters.strength(area, catalogue.meals[meal])
            )
            order = np.lexsort((-mixed, catalogue.has_unknown_diet[at] & (diet == "veg")))[:depth]
            ids, led = [ids[n] for n in order], [ids[n] for n in order if is_starter[n]]
        name = market.area_names[area] or None
        lists.append(
            ReadyList(area=name, meal=meal, diet=diet, no_supply=not ids, restaurant_ids=ids[:depth], starters=led)
        )
    return ReadyLists(lists=lists)
