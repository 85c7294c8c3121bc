"""Checks a staged release's ready-made lists, and feeds from the real client, against the rules."""

from datetime import datetime, time
from itertools import product
from typing import Any

from firstbite.client.feed import build_feed
from firstbite.client.release import Release
from firstbite.features.request import Request
from firstbite.store.files import Files
from firstbite.store.formats import ReadyList, ReadyLists, Restaurant
from firstbite.store.releases import read_document

_PROBED_AREAS = 4


def profile_lists(files: Files, release: Release) -> dict[str, Any]:
    lists = read_document(files, release.manifest, "lists.json", ReadyLists).lists
    market = release.market
    restaurants = {one.restaurant_id: one for one in market.catalogue.restaurants}
    wanted = set(product([name or None for name in market.area_names], market.catalogue.meals, ("any", "veg")))
    flagged = {(one.area, one.meal, one.diet) for one in lists if one.no_supply != bool(one.restaurant_ids)}
    feeds = _probe(release, lists)
    shown = [(one.diet, one.restaurant_ids) for one in lists] + [(diet, ids) for diet, ids, _ in feeds]
    return {
        "lists_missing": len(wanted - flagged),
        "listed_restaurants": len({restaurant for one in lists for restaurant in one.restaurant_ids}),
        "rules_broken": sum(_breaks_a_rule(diet, ids, restaurants) for diet, ids in shown),
        "feeds_empty": sum(has_supply and not ids for _, ids, has_supply in feeds),
    }


def _probe(release: Release, lists: list[ReadyList]) -> list[tuple[str, list[str], bool]]:
    """A new user's feed beside each of the first areas' lists: its diet, its restaurants, and whether some are open."""
    city, catalogue = release.manifest.city, release.market.catalogue
    served = release.market.day_served
    feeds: list[tuple[str, list[str], bool]] = []
    for one in lists[: _PROBED_AREAS * len(city.meals) * 2]:
        at = datetime.combine(served, time(city.meals[one.meal], 59), catalogue.zone)
        diet = "veg" if one.diet == "veg" else None
        request = Request.model_validate(
            {"request_id": "probe", "city": city.name, "at": at, "area": one.area, "diet": diet}
        )
        items = build_feed(release, request, top=10, explore=True)["items"]
        # Only the whole city's list is sure to be in range of its request.
        listed = (catalogue.restaurants[catalogue.index[r]] for r in one.restaurant_ids if r in catalogue.index)
        has_supply = one.area is None and any(_is_serving(restaurant, at) for restaurant in listed)
        feeds.append((one.diet, [item["restaurant_id"] for item in items], has_supply))
    return feeds


def _is_serving(restaurant: Restaurant, at: datetime) -> bool:
    """Worked out apart from the client's own rules, which it checks."""
    minute = (at.weekday() * 24 + at.hour) * 60 + at.minute
    is_open = restaurant.open_minutes is None or any(start <= minute < end for start, end in restaurant.open_minutes)
    return is_open and restaurant.listed_at <= at and (restaurant.closed_at is None or at < restaurant.closed_at)


def _breaks_a_rule(diet: str, ids: list[str], restaurants: dict[str, Restaurant]) -> bool:
    if len(set(ids)) < len(ids) or not restaurants.keys() >= set(ids):
        return True
    diets = [restaurants[one].diet for one in ids]
    unknown = [one is None for one in diets]
    return diet == "veg" and ("non_veg" in diets or unknown != sorted(unknown))
