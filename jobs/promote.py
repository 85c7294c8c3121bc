"""Makes the challenger live if it held up. Otherwise the old model stays."""

from itertools import groupby
from operator import attrgetter

from firstbite.learn.promotion import goes_live
from firstbite.night import Night
from firstbite.store.model_log import ModelLog

TITLE = "Promote or keep"
NEEDS_A_PASSING_CITY = True
_rival = attrgetter("against")


def run(night: Night) -> None:
    if not (challenger := night.challenger):
        return
    holds_up = goes_live(challenger.comparisons)
    ModelLog(night.files).record(challenger if holds_up else challenger.model_copy(update={"model": None}))
    figures = [
        f"NDCG@10 on held-out days, and its lead over {rival}: {'; '.join(map(str, own))}."
        for rival, own in groupby(sorted(challenger.comparisons, key=_rival, reverse=True), _rival)
    ]
    verdict = "goes live" if holds_up else "does not hold up, so the old one stays"
    night.note(" ".join([f"The new model {verdict}.", *figures]))
