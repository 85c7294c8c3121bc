"""The likelihood that both parts of the ranker maximise: a softmax over the restaurants that a user chose from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firstbite.features.arrays import Array

_NEWTON_STEPS = 25
_LARGEST_START = 6  # A wild prior would make every choice certain, and leave Newton no curvature to go by.
_CHOICES_A_BLOCK = 64  # Their rows fit in a core's cache.


@dataclass(frozen=True)
class Groups:
    """Rows of rivals, one run of rows for each choice."""

    sizes: Array
    is_chosen: Array  # By row.
    weight: Array  # By choice.

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def by_row(self, values: Array) -> Array:
        return np.repeat(values, self.sizes, axis=-1)

    def subset(self, kept: Array) -> Groups:
        return Groups(self.sizes[kept], self.is_chosen[self.by_row(kept)], self.weight[kept])

    def blocks(self) -> Iterator[tuple[Groups, slice]]:
        """Runs of choices, each with its rows."""
        for first in range(0, len(self.sizes), _CHOICES_A_BLOCK):
            block_choices = slice(first, first + _CHOICES_A_BLOCK)
            rows = slice(self.starts[first], self.starts[first] + self.sizes[block_choices].sum())
            yield Groups(self.sizes[block_choices], self.is_chosen[rows], self.weight[block_choices]), rows

    def chances(self, scores: Array) -> Array:
        starts = self.starts
        odds = np.exp(scores - self.by_row(np.maximum.reduceat(scores, starts)))
        return np.asarray(odds / self.by_row(np.add.reduceat(odds, starts)))

    def loss(self, scores: Array) -> float:
        return float(-self.weight @ np.log(self.chances(scores)[self.is_chosen] + 1e-30))


def fit_linear(groups: Groups, features: Array, prior: Array, strength: Array) -> Array:
    """Newton's method, pulled towards the prior. A feature that the data says nothing about keeps its prior weight.

    `features` is (features, rows).
    """

    def penalised(weights: Array) -> float:
        return groups.loss(weights.astype(np.float32) @ features) + float(strength @ (weights - prior) ** 2) / 2

    weights = prior.clip(-_LARGEST_START, _LARGEST_START)
    loss = penalised(weights)
    for _ in range(_NEWTON_STEPS):
        gradient, hessian = strength * (weights - prior), np.diag(strength).astype(float)
        chances = groups.chances(weights.astype(np.float32) @ features)
        for block, rows in groups.blocks():
            block_features = features[:, rows]
            centred = block_features - block.by_row(
                np.add.reduceat(block_features * chances[rows], block.starts, axis=1)
            )
            gradient -= centred[:, block.is_chosen] @ block.weight
            centred *= np.sqrt(block.by_row(block.weight.astype(np.float32)) * chances[rows])
            hessian += centred @ centred.T
        step = np.linalg.solve(hessian, gradient)
        while (better := penalised(weights - step)) > loss and np.abs(step).max() > 1e-4:
            step /= 2
        weights, gain, loss = weights - step, loss - better, better
        if gain < 1e-4 * loss:
            break
    return np.asarray(weights.round(4))
