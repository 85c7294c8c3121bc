"""Where the daily launch reports are kept."""

from datetime import date

from firstbite.store.files import folder_name

FOLDER = "private/reports"


def report_path(city: str, day: date, suffix: str = "html") -> str:
    """The page, or with the suffix "csv" its figures."""
    return f"{FOLDER}/{folder_name(city)}/{day}.{suffix}"
