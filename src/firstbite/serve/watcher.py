"""Keeps a worker's client up to date between requests, so that the first one after a quiet spell is not stale."""

import logging
import threading
import time
from collections.abc import Callable

from firstbite.client import Client
from firstbite.errors import FirstbiteError
from firstbite.store.city_log import published_cities
from firstbite.store.files import Files, city_key
from firstbite.store.formats import Manifest

logger = logging.getLogger("firstbite")

_FOLLOW_SECONDS = 0.25
_RELIST_SECONDS = 10.0


class Watcher:
    def __init__(self, client: Client, files: Files) -> None:
        self._client, self._files = client, files
        self._manifests: dict[str, Manifest] = {}  # By `city_key`.

    def has_loaded(self, city: str) -> bool:
        return city_key(city) in self._manifests

    def manifests(self) -> list[Manifest]:
        """Of the releases that are being served. This never waits for the store."""
        return list(self._manifests.values())

    def start(self) -> None:
        """Loads every city, and follows them from then on."""
        self._load_new_cities()
        # Two threads, so that a slow listing or a new city's load never delays a block.
        repeat(self._follow, _FOLLOW_SECONDS)
        repeat(self._load_new_cities, _RELIST_SECONDS)

    def _follow(self) -> None:
        for manifest in self.manifests():
            self._look_at(manifest.city.name)

    def _load_new_cities(self) -> None:
        try:
            cities = published_cities(self._files)
        except FirstbiteError as error:
            logger.warning("Cannot look for new cities. %s", error)
            return
        for city in cities:
            if not self.has_loaded(city):
                self._look_at(city)

    def _look_at(self, city: str) -> None:
        try:
            manifest, before = self._client.release(city).manifest, self._manifests.get(city_key(city))
        except FirstbiteError as error:
            logger.warning("Cannot load %s. %s", city, error)
            return
        self._manifests[city_key(city)] = manifest
        if before is None or before.release_id != manifest.release_id:
            logger.info("%s is served from release %s.", city, manifest.release_id)


def repeat(work: Callable[[], None], seconds: float) -> None:
    """Does the work at intervals in a thread of its own, for as long as the process lives."""

    def loop() -> None:
        while True:
            time.sleep(seconds)
            try:
                work()
            except Exception:
                logger.exception("A fault of firstbite's. The work is tried again in %g s.", seconds)

    threading.Thread(target=loop, name=work.__name__, daemon=True).start()
