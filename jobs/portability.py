"""Tries the challenger as a launch would meet it: in a city with little history, and no weights of its own."""

from firstbite.launch.portability import compare_at_launch
from firstbite.night import Night

TITLE = "Check portability"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    if challenger := night.challenger:
        found = compare_at_launch(night.logs, night.load(challenger.model), night.rivals())
        night.challenger = challenger.model_copy(update={"comparisons": [*challenger.comparisons, *found]})
