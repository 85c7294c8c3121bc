"""Where each city's daily reports and its launch check are kept."""

from collections.abc import Iterator
from datetime import date

from firstbite.store.files import Files, folder_name

FOLDER = "private/reports"
LAUNCH_CHECK = "launch-check.html"
_DAYS_KEPT = 90


def report_path(city: str, day: date, suffix: str = "html") -> str:
    """The page. The other suffixes are "csv", "json" and "restaurants.parquet"."""
    return f"{FOLDER}/{folder_name(city)}/{day}.{suffix}"


def launch_check_path(city: str) -> str:
    return f"{FOLDER}/{folder_name(city)}/{LAUNCH_CHECK}"


def outdated_reports(files: Files) -> Iterator[str]:
    """Yields the files of all but each city's last 90 reports."""
    for folder in (f"{FOLDER}/{city}" for city in files.names(FOLDER)):
        days = {name: name.partition(".")[0] for name in files.names(folder) if name != LAUNCH_CHECK}
        kept = sorted(set(days.values()))[-_DAYS_KEPT:]
        yield from (f"{folder}/{name}" for name, day in days.items() if day not in kept)
