"""Remembers the days that a person vouched for with --override, so that they go on counting in later nights' lists."""

from collections.abc import Collection, Iterable
from datetime import date, timedelta

from firstbite.store.files import Files, folder_name

FailedCheck = tuple[str, date, str]  # A city, a day and a check.


def _folder(city: str) -> str:
    return f"private/overrides/{folder_name(city.lower())}"


def remember_overrides(files: Files, city: str, day: date, checks: Iterable[str]) -> None:
    """Records that these checks were overridden for the city's day."""
    for check in checks:
        files.write(f"{_folder(city)}/{day}_{check}", b"")


def vouched_for(
    files: Files, failed: Collection[FailedCheck], city: str, tonight: date, overrides: Iterable[str]
) -> set[FailedCheck]:
    """Returns the failures that overrides cover: each one's day, and the unbroken run before it with that failure."""
    stored = (name.partition("_") for name in files.names(_folder(city)))
    given = [(date.fromisoformat(day), check) for day, _, check in stored if day[:1].isdigit()]
    vouched = set()
    for last, check in [*given, *((tonight, check) for check in overrides)]:
        day = last
        while (city, day, check) in failed:
            vouched.add((city, day, check))
            day -= timedelta(1)
    return vouched
