"""Finds the restaurant that someone means."""

from collections.abc import Collection

from firstbite.errors import UsageError
from firstbite.store.formats import Restaurant
from firstbite.words import plain


def identify(written: str, restaurants: Collection[Restaurant]) -> str | None:
    """The id of the one with that id or name. A chain's name is refused, since it could mean any branch."""
    if any(one.restaurant_id == written.strip() for one in restaurants):
        return written.strip()
    named = [one for one in restaurants if one.name and plain(one.name) == plain(written)]
    if len(named) > 1:
        branches = " and ".join(f"{one.restaurant_id} in {one.area or 'an unknown area'}" for one in named)
        raise UsageError(f"{written} fits {branches}. Which one? Give its id.")
    return named[0].restaurant_id if named else None
