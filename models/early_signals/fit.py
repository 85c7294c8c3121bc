"""Fits the early-signal model: one logistic regression over every pair of a request and a cuisine."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from firstbite.config import Settings
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.evidence import DECLARED, SIGNALS
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Examples, Scene
from firstbite.learn.specs import read_spec
from firstbite.models.early_signals.score import context, tilts, usual_log_odds
from firstbite.scorers.weights import Weights


class Learner(BaseLearner):
    def __init__(self, catalogues: Sequence[Catalogue], settings: Settings) -> None:
        cuisines = sorted({name for catalogue in catalogues for name in catalogue.cuisines})
        self._spec, self._cuisines = read_spec("early_signals"), cuisines
        self._index = {cuisine: row for row, cuisine in enumerate(cuisines)}
        self._shape = len(cuisines), len(DECLARED) + 8
        self._prior = np.concatenate([[self._spec["priors"][name] for name in SIGNALS], np.zeros(np.prod(self._shape))])
        self._fitted = self._prior
        self._data: list[tuple[Array, ...]] = []

    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        signals, cuisines = self._split(self._fitted.round(3))
        seen = np.concatenate([np.zeros((1, self._shape[1]), np.float32), *(who for _, _, who, _, _ in self._data)])
        return Weights(
            {"signals": signals, "cuisines": cuisines, "usual_context": seen.mean(0).round(4)},
            {"cuisines": self._cuisines},
        )

    def learn(self, batches: Sequence[Examples], parts: Parts) -> None:
        for batch in batches:
            is_tried = batch.is_chosen & (batch.columns.get("ordered_before", 0) == 0)
            catalogue, evidence, kept = batch.market.catalogue, batch.evidence, is_tried.any(1)
            if catalogue.cuisines:
                rows = np.array([self._index[cuisine] for cuisine in catalogue.cuisines])
                ordered = catalogue.serves[evidence.picks.restaurant[is_tried]]
                usual = usual_log_odds(batch.market, evidence, batch.columns)
                self._data.append((rows, evidence.tastes.signals[kept], context(evidence)[kept], usual[kept], ordered))
        # Scaled so that the few shared weights and the many rare ones converge together.
        scale = np.where(np.arange(len(self._prior)) < len(SIGNALS), 0.2, 1)

        def objective(scaled: Array) -> tuple[float, Array]:
            loss, gradient = self._loss(scaled * scale)
            return loss, gradient * scale

        options = {"maxiter": self._spec["steps"]}
        self._fitted = minimize(objective, self._fitted / scale, jac=True, method="L-BFGS-B", options=options).x * scale

    def _split(self, flat: Array) -> tuple[Array, Array]:
        return flat[: len(SIGNALS)].astype(np.float32), flat[len(SIGNALS) :].reshape(self._shape).astype(np.float32)

    def _loss(self, flat: Array) -> tuple[float, Array]:
        signal_weights, cuisine_weights = self._split(flat)
        gradient = self._spec["prior_strength"] * (flat - self._prior)
        loss = float(gradient @ (flat - self._prior)) / 2
        by_cuisine = gradient[len(SIGNALS) :].reshape(self._shape)
        for rows, signals, who, usual, ordered in self._data:
            chances = expit(usual + sum(tilts(signals, who, signal_weights, cuisine_weights[rows])))
            loss -= float(np.log(np.abs(1 - ordered - chances) + 1e-7).sum(dtype=float))
            gradient[: len(SIGNALS)] += (chances - ordered).ravel() @ signals.reshape(-1, len(SIGNALS))
            by_cuisine[rows] += (chances - ordered).T @ who
        return loss, gradient
