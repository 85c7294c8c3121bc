"""Judges each staged release from its stored bytes."""

from contextlib import suppress

import pandas as pd

from firstbite.client.release import ReleaseLoader
from firstbite.errors import StoreError
from firstbite.gates.staged import profile_release
from firstbite.night import Night
from firstbite.store.city_log import CityLog
from firstbite.store.formats import Manifest
from firstbite.store.releases import read_manifest

TITLE = "Gate the staged releases"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    loader = ReleaseLoader(night.files)
    rows = [
        {"city": city, **profile_release(night.files, loader, staged, _to_be_replaced(night, city))}
        for city, staged in night.staged.items()
    ]
    night.fail(night.judge.failures("release", pd.DataFrame(rows)))


def _to_be_replaced(night: Night, city: str) -> Manifest | None:
    # A damaged live release must not stand in the way of its own repair.
    with suppress(StoreError):
        entry = CityLog(night.files, city).newest()
        if entry and entry.live.date <= night.day:
            return read_manifest(night.files, entry.live)
    return None
