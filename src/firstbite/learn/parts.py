"""Fits the scorers that are switched on, and gives the ranker their scores without leaking labels.

Rounds are taken in order of time. Each round's examples are scored by parts that have learned only from before it,
and only then are learned from. So the ranker sees the scorers exactly as good as they will be on tomorrow's requests.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import groupby

from firstbite.config import Settings
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Examples, Scene, add_scores
from firstbite.models import PARTS
from firstbite.scorers.weights import Weights


def fit_parts(
    scenes: Sequence[Scene], train: Sequence[Examples], settings: Settings, fixed: Mapping[str, Weights]
) -> tuple[dict[str, Weights], list[Examples]]:
    """The parts as they stand after the last round, and the examples with the scorers' columns added.

    The `fixed` parts use no label, and so are the same in every round.
    """
    learners = _learners(scenes, settings)
    parts = dict(fixed)
    scored: list[Examples] = []
    for number, batches in groupby(sorted(train, key=lambda batch: batch.window.round), lambda b: b.window.round):
        parts = _current(parts, learners, [s for s in scenes if s.window.round == number and not s.window.is_cold])
        with_scores = add_scores(parts, list(batches))
        scored += with_scores
        for learner in learners.values():
            learner.learn(with_scores, parts)
    # Each city's latest snapshot is the one before its held-out days.
    latest = {s.window.snapshot.city: s for s in sorted(scenes, key=lambda s: s.market.day) if not s.window.is_cold}
    return _current(parts, learners, [latest[city] for city in sorted(latest)]), scored


def _learners(scenes: Sequence[Scene], settings: Settings) -> dict[str, BaseLearner]:
    """Only a part that is on is imported, since JAX takes seconds to load."""
    catalogues = list(dict.fromkeys(scene.market.catalogue for scene in scenes))
    switched_on = (name for name in PARTS if getattr(settings.models, name))
    return {name: import_module(f"firstbite.models.{name}.fit").Learner(catalogues, settings) for name in switched_on}


def _current(earlier: Parts, learners: Mapping[str, BaseLearner], scenes: Sequence[Scene]) -> dict[str, Weights]:
    """A part that starts another's scores learns to predict them, so fitting runs in the reverse order of scoring."""
    parts = dict(earlier)
    for name in reversed(list(learners)):
        parts[name] = learners[name].weights(scenes, parts)
    return parts
