"""Makes the challenger live if it held up. Otherwise the old model stays."""

from itertools import groupby
from operator import attrgetter

from firstbite.learn.promotion import goes_live
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    Promotion,
    TestedChallenger,
)
from firstbite.store.model_log import ModelLog

_rival = attrgetter("against")


@job("Promote or keep", "models")
def promote(context: RunContext, tested: TestedChallenger) -> Promotion:
    if not (challenger := tested.attempt):
        return Promotion()
    holds_up = goes_live(challenger.comparisons)
    ModelLog(context.store).record(challenger if holds_up else challenger.model_copy(update={"model": None}))
    figures = [
        f"NDCG@10 on held-out days, and its lead over {rival}: {'; '.join(map(str, comparisons))}."
        for rival, comparisons in groupby(sorted(challenger.comparisons, key=_rival, reverse=True), _rival)
    ]
    verdict = "goes live" if holds_up else "does not hold up, so the old one stays"
    context.note(" ".join([f"The new model {verdict}.", *figures]))
    return Promotion()
