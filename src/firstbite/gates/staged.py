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
    """Counts the lists that are missing, and the lists and feeds that break a rule."""
    lists = read_document(files, release.manifest, "lists.json", ReadyLists).lists
    market = release.market
    restaurants = {restaurant.restaurant_id: restaurant for restaurant in market.catalogue.restaurants}
    wanted = set(product([name or None for name in market.area_names], market.catalogue.meals, ("any", "veg")))
    flagged = {(ready.area, ready.meal, ready.diet) for ready in lists if ready.no_supply != bool(ready.restaurant_ids)}
    feeds = _probe(release, lists)
    shown = [(ready.diet, ready.restaurant_ids) for ready in lists] + [(diet, ids) for diet, ids, _ in feeds]
    return {
        "lists_missing": len(wanted - flagged),
        "listed_restaurants": len({restaurant for ready in lists for restaurant in ready.restaurant_ids}),
        "rules_broken": sum(_breaks_a_rule(diet, ids, restaurants) for diet, ids in shown),
        "feeds_empty": sum(has_supply and not ids for _, ids, has_supply in feeds),
    }


def _probe(release: Release, lists: list[ReadyList]) -> list[tuple[str, list[str], bool]]:
    """Asks for a new user's feed beside the first areas' lists. Returns its diet, its ids, and whether any is open."""
    city, catalogue = release.manifest.city, release.market.catalogue
    served = release.market.day_served
    feeds: list[tuple[str, list[str], bool]] = []
    for ready in lists[: _PROBED_AREAS * len(city.meals) * 2]:
        at = datetime.combine(served, time(city.meals[ready.meal], 59), catalogue.zone)
        diet = "veg" if ready.diet == "veg" else None
        request = Request.model_validate(
            {"request_id": "probe", "city": city.name, "at": at, "area": ready.area, "diet": diet}
        )
        items = build_feed(release, request, top=10, explore=True)["items"]
        # Only the whole city's list is sure to be in range of its request.
        listed = (catalogue.restaurants[catalogue.index[r]] for r in ready.restaurant_ids if r in catalogue.index)
        has_supply = ready.area is None and any(_is_serving(restaurant, at) for restaurant in listed)
        feeds.append((ready.diet, [item["restaurant_id"] for item in items], has_supply))
    return feeds


def _is_serving(restaurant: Restaurant, at: datetime) -> bool:
    """Returns whether it is listed and open. It does not use the client's rules, since it checks them."""
    minute = (at.weekday() * 24 + at.hour) * 60 + at.minute
    is_open = restaurant.open_minutes is None or any(start <= minute < end for start, end in restaurant.open_minutes)
    return is_open and restaurant.listed_at <= at and (restaurant.closed_at is None or at < restaurant.closed_at)


def _breaks_a_rule(diet: str, ids: list[str], restaurants: dict[str, Restaurant]) -> bool:
    if len(set(ids)) < len(ids) or not restaurants.keys() >= set(ids):
        return True
    diets = [restaurants[restaurant_id].diet for restaurant_id in ids]
    unknown = [offered is None for offered in diets]
    return diet == "veg" and ("non_veg" in diets or unknown != sorted(unknown))
