"""Where each city's daily reports and its launch check are kept."""

from datetime import date

from firstbite.store.files import folder_name

FOLDER = "private/reports"
LAUNCH_CHECK = "launch-check.html"


def report_path(city: str, day: date, suffix: str = "html") -> str:
    """The page, or with the suffix "csv" its figures."""
    return f"{FOLDER}/{folder_name(city)}/{day}.{suffix}"


def launch_check_path(city: str) -> str:
    return f"{FOLDER}/{folder_name(city)}/{LAUNCH_CHECK}"
