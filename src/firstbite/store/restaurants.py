"""Finds the restaurant that someone means."""

from collections.abc import Collection

from firstbite.errors import UsageError
from firstbite.store.formats import Restaurant
from firstbite.words import plain


def identify(written: str, restaurants: Collection[Restaurant]) -> str | None:
    """The id of the one with that id or name. A chain's name is refused, since it could mean any branch."""
    if any(restaurant.restaurant_id == written.strip() for restaurant in restaurants):
        return written.strip()
    named = [restaurant for restaurant in restaurants if restaurant.name and plain(restaurant.name) == plain(written)]
    if len(named) > 1:
        branches = " and ".join(
            f"{restaurant.restaurant_id} in {restaurant.area or 'an unknown area'}" for restaurant in named
        )
        raise UsageError(f"{written} fits {branches}. Which one? Give its id.")
    return named[0].restaurant_id if named else None
