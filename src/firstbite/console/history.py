"""Who did what: the console's own record, together with the changes that others made to a city's log."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from firstbite.console.state import FOLDER, city_folder, new_id
from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files, folder_name
from firstbite.store.formats import Document, LogEntry, parse

BACKUPS = f"{FOLDER}/backups"


class Event(Document):
    at: datetime
    user: str | None  # None for what was done outside the console.
    city: str
    text: str
    reason: str = ""
    restaurant_id: str | None = None
    job_id: str | None = None
    backups: list[str] = []  # Paths under BACKUPS of the files as they were before.
    log_number: int | None = None  # The entry that it added to the city's log.


def record(
    store: Files, user: str, city: str, text: str, *, earlier_files: Mapping[str, bytes] = {}, **details: object
) -> None:
    event_id = new_id()
    backups = {
        f"{event_id}/{folder_name(path.replace('/', '-')).replace('%2E', '.')}": data
        for path, data in earlier_files.items()
    }
    for path, data in backups.items():
        store.write(f"{BACKUPS}/{path}", data)
    fields = {"at": datetime.now(UTC), "user": user, "city": city, "text": text, "backups": list(backups)}
    store.write(f"{city_folder('history', city)}/{event_id}.json", Event.model_validate(fields | details).to_bytes())


def recent_events(store: Files, cities: Iterable[str], count: int) -> list[Event]:
    """Returns the newest first."""
    events = []
    for city in cities:
        folder, recorded = city_folder("history", city), []
        for name in store.names(folder)[-count:]:
            with suppress(StoreError):
                recorded.append(_read_event(store, f"{folder}/{name}"))
        log, ours = CityLog(store, city), {event.log_number for event in recorded}
        newest = log.read().number
        for number in set(range(max(1, newest - count), newest + 1)) - ours:
            with suppress(StoreError):
                events.append(_log_event(store, log.path(number), log.path(number - 1) if number > 1 else None, number))
        events += recorded
    return sorted(events, key=lambda event: (event.at.replace(microsecond=0), event.log_number or 0, event.at))[::-1][
        :count
    ]


# These files never change, and on S3 each read is a request.
@lru_cache(maxsize=10_000)
def _read_event(store: Files, path: str) -> Event:
    return parse(Event, store.read(path), path)


@lru_cache(maxsize=10_000)
def _log_event(store: Files, path: str, path_before: str | None, number: int) -> Event:
    entry = parse(LogEntry, store.read(path), path)
    before = parse(LogEntry, store.read(path_before), path_before).blocked if path_before else []
    restaurant_id = min({*entry.blocked} ^ {*before}, default=None)
    newest = entry.releases[-1]
    texts = {
        "publish": f"{'Published' if newest == entry.live else 'Stored'} the release of {newest.date:%-d %B %Y}",
        "closures": "Updated the restaurants that have closed",
        "rollback": f"Rolled back to the release of {entry.live.date:%-d %B %Y}",
        "resume": "Resumed new releases",
        "block": f"Blocked {restaurant_id}",
        "unblock": f"Unblocked {restaurant_id}",
    }
    return Event(
        at=entry.at,
        user=None,
        city=entry.city,
        text=texts[entry.action],
        reason=entry.note,
        restaurant_id=restaurant_id,
        log_number=number,
    )
