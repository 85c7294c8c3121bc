"""The closures that a city's log carries, so that they reach readers of any release, however old."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta

from firstbite.engines import Engine
from firstbite.errors import passing_over_damage
from firstbite.store.city_log import fallbacks
from firstbite.store.files import Files
from firstbite.store.formats import LogEntry, Restaurant
from firstbite.store.log_entries import Spans
from firstbite.store.releases import read_manifest, read_restaurants

_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_DELISTED = 0.1
_MOST_CLOSED = 0.25  # Of the live release's restaurants, over all the nights that it stands in for.
_LATELY, _SOON = timedelta(days=7), timedelta(days=30)


def closures(files: Files, entry: LogEntry | None, restaurants: Sequence[Restaurant]) -> dict[str, datetime]:
    """Those with a closing time, and those that have left the catalogue since the live release."""
    listed = {restaurant.restaurant_id for restaurant in restaurants}
    closed = {restaurant.restaurant_id: restaurant.closed_at for restaurant in restaurants if restaurant.closed_at}
    if entry is None:
        return closed
    gone = {restaurant: at for restaurant, at in entry.closures.items() if restaurant not in listed}
    return gone | dict.fromkeys(sorted(_served(files, entry) - listed), _ALWAYS) | closed


def temporary_closures(engine: Engine, city: str, day: date) -> Spans:
    """Those that are still to come, running, or lately over."""
    spans: dict[str, list[tuple[datetime, datetime]]] = {}
    query = 'SELECT restaurant_id, "from", until FROM closures WHERE city = $city AND until > $since'
    for row in engine.rows(query, city=city, since=datetime.combine(day, time()) - _LATELY):
        span = row["from"].replace(tzinfo=UTC), row["until"].replace(tzinfo=UTC)
        spans.setdefault(row["restaurant_id"], []).append(span)
    return spans


def credible_closures(
    files: Files, entry: LogEntry, claimed: Mapping[str, datetime], still_trading: Collection[str]
) -> tuple[dict[str, datetime], int]:
    """The new closures to take from input that failed its gate, and how many of the live restaurants' are held back.

    A few closures are news. A great many are more likely a cut-off export, or a column that was filled in for everyone.
    """
    served = _served(files, entry)
    new = {name: at for name, at in claimed.items() if name not in entry.closures or at < entry.closures[name]}
    built = datetime.combine(entry.live.date, time(), UTC)
    gone = {name for name in served if name in entry.closures and entry.closures[name] < built + _SOON}
    # One more is always believed, unless the feeds are down to half.
    room = max(int(_MOST_CLOSED * len(served)) - len(gone), int(len(gone) < len(served) / 2))

    taken = {name: at for name, at in new.items() if name in served and name not in gone}
    if sum(at == _ALWAYS for at in taken.values()) > _MOST_DELISTED * len(served):
        taken = {name: at for name, at in taken.items() if at != _ALWAYS}
    # A real closure among them is recent, has had no orders since, and has a moment, or else a day, of its own.
    if len(taken) > room:
        taken = {name: at for name, at in taken.items() if at > built - _LATELY and name not in still_trading}
    for precision in "%F %T", "%F":
        if len(taken) > room:
            sharing = Counter(at.strftime(precision) for at in taken.values())
            taken = {name: at for name, at in taken.items() if sharing[at.strftime(precision)] <= room}
    if len(taken) > room:
        taken = {}
    if held_back := len((new.keys() & served) - gone - taken.keys()):
        return taken, held_back
    return new, 0


def _served(files: Files, entry: LogEntry) -> set[str]:
    """The restaurants of the release that clients are on: the live one, or the nearest that is not damaged."""
    for release in entry.live, *fallbacks(entry):
        with passing_over_damage():
            return set(read_restaurants(files, read_manifest(files, release)))
    return set()
