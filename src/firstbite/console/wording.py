"""Puts dates, and the pipeline's messages, into the launch team's words."""

import re
from datetime import UTC, date, datetime

from firstbite.errors import UsageError

# The pipeline's messages name commands. Here each has a button.
_REWORDINGS = {
    r"; `firstbite unblock` lets it back": "",
    r"until (someone runs )?`firstbite resume`": "until someone resumes it under Releases",
    r"[Pp]ublish one with `firstbite run`": "Run a night under Rebuild",
    r"Run `firstbite (\w+)`": r"Ask the data team to run firstbite \1",
    r"It is non_veg, and this user is veg": "It serves only non-vegetarian food, and this customer is vegetarian",
    r"is shown: it ranks (\d+) on merit": r"ranks \1 on merit, before new restaurants are given their places",
    r"\bveg user\b": "vegetarian",
    r"an exploration slot": "one of the places for new restaurants",
    r"exploration slots": "places for new restaurants",
    r"Check --date": "Check the day",
    r"add the day to the city's closed_days": "have the data team mark the city as closed that day",
    r"(?<=\.) \[[a-z_]+\.[\w.]+\]": "",  # A check's name, which the log still has.
    r"(?<!\d)1 day\(s\)": "1 day",
    r"day\(s\)": "days",
    r"(from|to|is) (\d{4}-\d\d-\d\d)-[0-9a-f]{12}": r"\1 a release of \2",
    r"`": "",
}


def plainly(message: object) -> str:
    text = str(message)
    for pattern, words in _REWORDINGS.items():
        text = re.sub(pattern, words, text)
    return text


def long_date(day: date) -> str:
    return f"{day:%-d %B %Y}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def ago(moment: datetime) -> str:
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    for size, unit in (86_400, "day"), (3_600, "hour"), (60, "minute"):
        if seconds >= size:
            return f"{count(seconds // size, unit)} ago"
    return "just now"


def parse_day(text: str, label: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{label} needs a date, such as 2027-03-20.") from None
    if not 1990 <= day.year <= 2200:
        raise UsageError(f"{label} is in the year {day.year}. Check it.")
    return day
