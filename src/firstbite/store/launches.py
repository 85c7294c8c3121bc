"""The launch calendar as the last run read it, so that `status` knows which cities ought to have a release."""

import datetime as dt
from collections.abc import Iterable

from firstbite.errors import MissingError
from firstbite.store.files import Files
from firstbite.store.formats import Document, Versioned, parse

_PATH = "public/launches.json"


class Launch(Document):
    """A value is null where the calendar's row is faulty."""

    city: str
    timezone: str | None
    launch_date: dt.date | None


class Launches(Versioned):
    launches: list[Launch]


def write_launches(files: Files, launches: Iterable[Launch]) -> None:
    files.write(_PATH, Launches(launches=list(launches)).to_bytes())


def read_launches(files: Files) -> list[Launch]:
    try:
        return parse(Launches, files.read(_PATH), _PATH).launches
    except MissingError:
        return []
