"""Learns k in n / (n + k): the evidence at which personal and popular weigh the same."""

from collections.abc import Sequence

import numpy as np

from firstbite.config import Settings
from firstbite.features.catalogue import Catalogue
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Examples, Scene
from firstbite.learn.specs import read_spec
from firstbite.models.blend.score import blended, sides
from firstbite.scorers.weights import Weights


class Learner(BaseLearner):
    def __init__(self, catalogues: Sequence[Catalogue], settings: Settings) -> None:
        spec, fixed_k = read_spec("blend"), settings.models.blend_k
        self._options = [fixed_k] if fixed_k else [spec["baseline_k"], *spec["other_k"]]
        # The baseline has a head start, so that another k must be clearly better.
        self._likelihoods = np.array([spec["head_start"]] + [0.0] * (len(self._options) - 1), float)

    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        return Weights({}, {"k": self._options[int(self._likelihoods.argmax())]})

    def learn(self, batches: Sequence[Examples], parts: Parts) -> None:
        for batch in batches:
            both = sides(batch.evidence, batch.columns)
            self._likelihoods += [blended(*both, k)[batch.is_chosen].sum() for k in self._options]
