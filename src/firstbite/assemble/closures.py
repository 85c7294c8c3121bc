"""The closures that a city's log carries, so that they reach readers of any release, however old."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from firstbite.errors import StoreError
from firstbite.store.files import Files
from firstbite.store.formats import LogEntry, Restaurant
from firstbite.store.releases import read_manifest, read_restaurants

_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_DELISTED = 0.1


def closures(
    files: Files, entry: LogEntry | None, restaurants: Sequence[Restaurant], *, is_sound: bool
) -> dict[str, datetime]:
    """Those with a closing time, and those that have left the catalogue since the live release."""
    listed = {one.restaurant_id for one in restaurants}
    closed = {one.restaurant_id: one.closed_at for one in restaurants if one.closed_at}
    if entry is None:
        return closed
    gone = {restaurant: at for restaurant, at in entry.closures.items() if restaurant not in listed}
    with suppress(StoreError):  # A damaged live release is being replaced, and cannot be served.
        served = set(read_restaurants(files, read_manifest(files, entry.live)))
        # Where a blocked input lacks many restaurants, the export is more likely cut off than the restaurants gone.
        if is_sound or len(served - listed) <= _MOST_DELISTED * len(served):
            gone |= dict.fromkeys(sorted(served - listed), _ALWAYS)
    return gone | closed
