"""The client that a feed service embeds."""

import os
import threading
from collections.abc import Mapping
from datetime import date
from typing import Any

from pydantic import ValidationError

from firstbite.client.city import CityFollower, Serving
from firstbite.client.explain import explain
from firstbite.client.feed import Feed, build_feed, build_home, impression_rows
from firstbite.client.release import Release, ReleaseLoader
from firstbite.client.users import CACHE_MB
from firstbite.errors import UsageError, describe
from firstbite.features.request import Request
from firstbite.forks import PerProcess
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.files import city_key
from firstbite.store.locations import open_files

MAX_TOP = 1_000
RequestLike = Mapping[str, Any] | Request


class Client:
    """Ranks feeds from a store's live releases. One client serves all cities, in any thread or forked process.

    `date` reads that day's releases in place of the live ones. With `personal=False` it reads only public/,
    so it knows no stored diet or history, and requests must carry them. Users are loaded on demand, into at most
    `cache_mb` megabytes. `preload` fills those with each release, and not with each user's first feed.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        date: date | None = None,
        personal: bool = True,
        cache_mb: float = CACHE_MB,
        preload: bool = False,
    ) -> None:
        self._files = open_files(store)
        self._loader = ReleaseLoader(self._files, personal=personal, cache_mb=cache_mb, preload=preload)
        self._date = date
        self._cities: dict[str, CityFollower] = {}
        self._lock = PerProcess(threading.Lock)

    def feed(self, request: RequestLike, top: int = 10, *, explore: bool = True) -> Feed:
        """Returns the next `top` cards of the request's shelf."""
        parsed, serving = self._prepare(request, top)
        return build_feed(serving.release, parsed, top=top, explore=explore, removals=serving.removals)

    def home(self, request: RequestLike, top: int = 10, *, explore: bool = True) -> Feed:
        """Returns a feed of up to `top` cards for each of the request's shelves, with no restaurant twice."""
        parsed, serving = self._prepare(request, top)
        return build_home(serving.release, parsed, top=top, explore=explore, removals=serving.removals)

    def impressions(self, request: RequestLike, feed: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Returns a row of the impressions table for each card of a feed or a home screen. Log those that are seen."""
        return impression_rows(parse_request(request), feed)

    def explain(self, request: RequestLike, restaurant: str, top: int = 10) -> list[str]:
        """Why a restaurant, given by id or name, is or is not in this request's feed."""
        parsed, serving = self._prepare(request, top)
        return explain(serving, parsed, restaurant, top)

    def release(self, city: str) -> Release:
        """The release that the city is being served from."""
        return self._city(city).serving().release

    def refresh(self) -> None:
        """Loads every city's release now. Feeds do that as they need to; call this to keep it off their path."""
        for city in published_cities(self._files):
            self._city(city).refresh()

    def _prepare(self, request: RequestLike, top: int) -> tuple[Request, Serving]:
        if not 1 <= top <= MAX_TOP:
            raise UsageError(f"top must be from 1 to {MAX_TOP}.")
        parsed = parse_request(request)
        return parsed, self._city(parsed.city).serving()

    def _city(self, name: str) -> CityFollower:
        key = city_key(name)
        if key not in self._cities:
            with self._lock.get():
                if key not in self._cities:
                    self._cities[key] = CityFollower(CityLog.find(self._files, name), self._loader, self._date)
        return self._cities[key]


def parse_request(request: RequestLike) -> Request:
    try:
        return Request.model_validate(request)
    except ValidationError as error:
        raise UsageError(f"The request is not valid: {describe(error)}.") from None
