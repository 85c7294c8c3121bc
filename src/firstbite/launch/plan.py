"""A city's launch, week by week."""

from datetime import date, timedelta
from typing import NamedTuple

from firstbite.store.formats import City


class Week(NamedTuple):
    number: int  # 0 is before the launch.
    first_day: date | None
    last_day: date | None
    exploration_share: float
    has_starter_lists: bool


def launch_plan(city: City, starter_weeks: int) -> list[Week]:
    last, weeks = max(len(city.exploration.weekly_shares), starter_weeks) + 1, []
    for number in range(last + 1):
        first = city.launch_date + timedelta(weeks=number - 1)
        days = first if number else None, first + timedelta(6) if number < last else None
        weeks.append(Week(number, *days, city.exploration_share(first), number <= starter_weeks))
    return weeks
