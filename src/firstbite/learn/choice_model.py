"""The likelihood that both parts of the ranker maximise: a softmax over the restaurants that a user chose from."""

from dataclasses import dataclass

import numpy as np

from firstbite.features.arrays import Array

_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Groups:
    """Rows of rivals, one run of rows for each choice."""

    sizes: Array
    is_chosen: Array  # By row.
    weight: Array  # By choice.

    @property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def by_row(self, values: Array) -> Array:
        return np.repeat(values, self.sizes, axis=0)

    def subset(self, kept: Array) -> "Groups":
        return Groups(self.sizes[kept], self.is_chosen[self.by_row(kept)], self.weight[kept])

    def chances(self, scores: Array) -> Array:
        starts = self.starts
        odds = np.exp(scores - self.by_row(np.maximum.reduceat(scores, starts)))
        return np.asarray(odds / self.by_row(np.add.reduceat(odds, starts)))

    def loss(self, scores: Array) -> float:
        return float(-self.weight @ np.log(self.chances(scores)[self.is_chosen] + 1e-30))


def fit_linear(groups: Groups, features: Array, prior: Array, strength: Array) -> Array:
    """Newton's method, pulled towards the prior. A feature that the data says nothing about keeps its prior weight."""

    def penalised(weights: Array) -> float:
        return groups.loss(features @ weights.astype(np.float32)) + float(strength @ (weights - prior) ** 2) / 2

    weights, loss = prior, penalised(prior)
    row_weight = groups.by_row(groups.weight).astype(np.float32)
    for _ in range(_NEWTON_STEPS):
        chances = groups.chances(features @ weights.astype(np.float32))
        centred = features - groups.by_row(np.add.reduceat(features * chances[:, None], groups.starts))
        gradient = strength * (weights - prior) - groups.weight @ centred[groups.is_chosen]
        centred *= np.sqrt(row_weight * chances)[:, None]
        step = np.linalg.solve(centred.T @ centred + np.diag(strength), gradient)
        while (better := penalised(weights - step)) > loss and np.abs(step).max() > 1e-4:
            step /= 2
        weights, gain, loss = weights - step, loss - better, better
        if gain < 1e-4 * loss:
            break
    return np.asarray(weights.round(4))
