"""The ready-made lists: each area and meal's restaurants by tonight's posterior, for just anybody."""

from itertools import islice, product
from typing import Literal

import numpy as np

from firstbite.assemble.draft import Draft
from firstbite.explore.starters import STARTER_FROM, Starters
from firstbite.features.arrays import kilometres
from firstbite.features.chains import spread
from firstbite.features.shortlist import tiers
from firstbite.store.formats import ReadyList, ReadyLists

_DIETS: tuple[Literal["any", "veg"], ...] = ("any", "veg")


def build_lists(draft: Draft, depth: int) -> ReadyLists:
    market, catalogue = draft.model.market, draft.model.market.catalogue
    starters, tier = Starters(draft.starter_lists, market), tiers(market, np.array([False, True]))
    # Before launch, the lists are those of the launch day.
    is_listed = market.is_present & (catalogue.listed_at <= catalogue.end_of(market.day_served))
    in_range = ~(kilometres(market.area_point, catalogue.point) > catalogue.range_km)
    is_open = catalogue.open_share(catalogue.meal_of_hour) > 0
    lists = []
    for (area, name), (meal_name, meal), diet in product(enumerate(market.area_names), catalogue.meals.items(), _DIETS):
        is_veg = diet == "veg"
        allowed = is_listed & in_range[area] & is_open[:, meal] & ~(catalogue.is_non_veg & is_veg)
        at, lifts = allowed.nonzero()[0], np.zeros(len(catalogue))
        scores = (market.logs["share"][area, meal] + draft.model.scorers.log_shift + market.variety)[at]
        if (named := starters.named(area, meal, market.day_served, allowed)) is not None:
            lifts[at] = starters.lifts(area, meal, named, at, scores.copy)
        ranked = at[np.lexsort((-scores - lifts[at], tier[int(is_veg), at]))]
        best = list(islice(spread(map(int, ranked), catalogue.chain, tier[int(is_veg)]), depth))
        lists.append(
            ReadyList(
                area=name or None,
                meal=meal_name,
                diet=diet,
                no_supply=not best,
                restaurant_ids=[catalogue.ids[place] for place in best],
                starters=[catalogue.ids[place] for place in best if lifts[place] > STARTER_FROM],
            )
        )
    return ReadyLists(lists=lists)
