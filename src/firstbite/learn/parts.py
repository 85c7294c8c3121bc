"""Fits the scorers that are switched on, and gives the ranker their scores without leaking labels.

Rounds are taken in order of time. Each round's examples are scored by parts that have learned only from before it,
and only then are learned from. So the ranker sees the scorers exactly as good as they will be on tomorrow's requests.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from firstbite.config import Settings
from firstbite.learn.blend import BlendLearner
from firstbite.learn.content import fit_content
from firstbite.learn.early_signals import EarlySignalLearner
from firstbite.learn.examples import Examples, Scene, add_scores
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
        parts = _current(
            parts, learners, [s for s in scenes if s.window.round == number and not s.window.is_cold], settings
        )
        own = add_scores(parts, list(batches))
        scored += own
        for name, learner in learners.items():
            learner.learn(own, parts["embeddings"]) if name == "dropout_net" else learner.learn(own)
    # Each city's latest vantage is the one before its held-out days.
    latest = {s.window.vantage.city: s for s in sorted(scenes, key=lambda s: s.market.day) if not s.window.is_cold}
    return _current(parts, learners, [latest[city] for city in sorted(latest)], settings), scored


def _learners(scenes: Sequence[Scene], settings: Settings) -> dict[str, Any]:
    models, catalogues = settings.models, list(dict.fromkeys(scene.market.catalogue for scene in scenes))
    learners: dict[str, Any] = {}
    if models.early_signals:
        learners["early_signals"] = EarlySignalLearner(sorted({name for one in catalogues for name in one.cuisines}))
    if models.blend:
        learners["blend"] = BlendLearner(models.blend_k)
    if models.cold_warm or models.dropout_net:
        from firstbite.learn import nets  # JAX takes seconds to load, so only a net that is on does it.

        if models.cold_warm:
            ids = [restaurant for one in catalogues for restaurant in one.ids]
            learners["cold_warm"] = nets.ColdWarmLearner(ids, models.cold_warm_parts)
        if models.dropout_net:
            learners["dropout_net"] = nets.DropoutLearner()
    return learners


def _current(
    earlier: dict[str, Weights], learners: dict[str, Any], scenes: Sequence[Scene], settings: Settings
) -> dict[str, Weights]:
    parts = earlier | {name: learner.weights() for name, learner in learners.items()}
    if settings.models.embeddings:
        from firstbite.learn.embeddings import fit_embeddings

        parts["embeddings"] = fit_embeddings(scenes, settings.popularity.min_people, earlier.get("embeddings"))
    if settings.models.content:
        parts["content"] = fit_content([scene.market for scene in scenes], parts.get("embeddings"))
    return parts
