"""Puts users in the arms of an A/B test. It depends only on the test's name and the user's id, in any language."""

import hashlib
from collections.abc import Sequence
from datetime import date
from itertools import accumulate

from firstbite.config import Experiment
from firstbite.store.formats import ExperimentPlan

HASHES = 2**32


def user_hash(experiment: str, user_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{experiment}:{user_id}".encode()).digest()[:4])


def arm_hashes(experiment: Experiment) -> dict[str, range]:
    """Each arm's part of the hashes. They are whole numbers, so that no reader rounds differently."""
    totals = list(accumulate((arm.weight for arm in experiment.arms.values()), initial=0.0))
    edges = [round(HASHES * total / totals[-1]) for total in totals]
    return {name: range(edges[n], edges[n + 1]) for n, name in enumerate(experiment.arms)}


def assign(experiments: Sequence[ExperimentPlan], user_id: str | None, day: date) -> tuple[str, str] | None:
    """The test that runs on that day, and the user's arm in it. A guest is in none."""
    for experiment in experiments:
        if user_id and experiment.first_day <= day <= (experiment.last_day or day):
            hashed = user_hash(experiment.name, user_id)
            return experiment.name, next(arm.name for arm in experiment.arms if hashed < arm.below)
    return None
