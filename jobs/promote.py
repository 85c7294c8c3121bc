"""Makes the challenger live if it held up in every comparison. Otherwise the old model stays."""

from firstbite.night import Night
from firstbite.store.model_log import ModelLog

TITLE = "Promote or keep"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    if not (challenger := night.challenger):
        return
    holds_up = all(one.holds_up for one in challenger.comparisons)
    ModelLog(night.files).record(challenger if holds_up else challenger.model_copy(update={"model": None}))
    figures = "; ".join(
        f"{one.group} {one.challenger:.3f} against {one.live:.3f} ({one.examples:,} orders)"
        for one in challenger.comparisons
    )
    verdict = "goes live" if holds_up else "does not hold up, so the old one stays"
    night.note(f"The new model {verdict}. NDCG@10 on held-out days: {figures}.")
