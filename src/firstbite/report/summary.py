"""The gist of a daily report, which is stored beside it for the console and the alerts."""

import datetime as dt

from firstbite.launch.checks import Verdict
from firstbite.store.files import Files, folder_name
from firstbite.store.formats import Document, Versioned, parse
from firstbite.store.reports import FOLDER


class Action(Document):
    verdict: Verdict
    title: str
    summary: str
    details: list[str] = []
    topic: str | None = None  # Set where it deserves an alert. It stays the same for as long as the trouble lasts.


class Headline(Document):
    title: str
    value: str  # Ready to print.
    period: str
    last_day: str | None = None  # The value on the report's day alone.


class Paused(Document):
    restaurant_id: str
    name: str
    reason: str


class Summary(Versioned):
    city: str
    date: dt.date
    launch_day: int | None = None  # Counted from 1, and only while the city is new.
    is_complete: bool = True  # False where the night was blocked or its release cannot be read.
    actions: list[Action] = []
    figures: list[Headline] = []
    paused: list[Paused] = []


def newest_summary(files: Files, city: str) -> Summary | None:
    folder = f"{FOLDER}/{folder_name(city)}"
    names = [name for name in files.names(folder) if name.endswith(".json") and name[0].isdigit()]
    return parse(Summary, files.read(path := f"{folder}/{max(names)}"), path) if names else None
