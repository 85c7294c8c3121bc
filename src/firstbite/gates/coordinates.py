"""Notices a city whose coordinates are all misread alike, by where its time zone is. That needs no orders."""

import math
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import numpy as np

from firstbite.features.arrays import kilometres, points

_FAR_KM, _NEAR_KM = 3000, 2200  # From the city that the zone is named after. Kolkata is 1,900 km from Kochi.
_MISTAKES: dict[str, Callable[[float, float], tuple[float, float]]] = {
    "swapped": lambda lat, lon: (lon, lat),
    "in radians": lambda lat, lon: (math.degrees(lat), math.degrees(lon)),
    "ten times too small": lambda lat, lon: (10 * lat, 10 * lon),
    "a hundred times too small": lambda lat, lon: (100 * lat, 100 * lon),
    "wrong in the sign of lat": lambda lat, lon: (-lat, lon),
    "wrong in the sign of lon": lambda lat, lon: (lat, -lon),
    "wrong in both signs": lambda lat, lon: (-lat, -lon),
}


def misreading(zone: str, lat: float, lon: float) -> str | None:
    """Returns the mistake that would put a city of that zone at this point. Zones are wide, so distance is no proof."""
    if not (centre := _zone_centres().get(zone)) or not _km(centre, (lat, lon)) > _FAR_KM:
        return None
    mended = {mistake: mend(lat, lon) for mistake, mend in _MISTAKES.items()}
    distances = {
        mistake: _km(centre, spot) for mistake, spot in mended.items() if abs(spot[0]) <= 90 and abs(spot[1]) <= 180
    }
    nearest = min(distances, key=distances.__getitem__)
    return nearest if distances[nearest] < _NEAR_KM else None


def _km(here: tuple[float, float], there: tuple[float, float]) -> float:
    spots = points(*np.array([here, there]).T)
    return float(kilometres(spots[:1], spots[1:])[0, 0])


@cache
def _zone_centres() -> dict[str, tuple[float, float]]:
    """Returns each zone's point to the whole degree, from rows such as `IN +2232+08822 Asia/Kolkata`."""
    table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8")
    rows = re.findall(r"^\w\w\t([+-]\d\d)\d+([+-]\d{3})\d+\t(\S+)", table, re.MULTILINE)
    return {zone: (float(lat), float(lon)) for lat, lon, zone in rows}
