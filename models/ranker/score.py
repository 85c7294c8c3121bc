"""The portable ranker: a linear choice model, corrected by LightGBM trees."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from firstbite.features.arrays import Array, Columns
from firstbite.features.columns import layers
from firstbite.models.ranker.trees import Trees
from firstbite.store.formats import Versioned

UNSEEN_CITY_TRUST = 0.5


class RankerFile(Versioned):
    linear_features: list[str]
    shared_weights: list[float]
    city_weights: dict[str, list[float]] = {}  # The shared weights, moved as far as the city's own orders justify.
    tree_features: list[str] = []
    tree_trust: dict[str, float] = {}  # How much the trees count in each city. They carry over less well.
    tree_scale: str | None = None  # The column that the trees' correction is multiplied by.
    trees: str | None = None  # In LightGBM's text format.


class Ranker:
    def __init__(self, file: RankerFile) -> None:
        self.file = file
        self._trees = Trees(file.trees) if file.trees else None
        # The two parts share most features, so all are laid out once, with the trees' first.
        self._features = tuple(dict.fromkeys([*file.tree_features, *file.linear_features]))
        self._shared_weights = self._laid_out(file.shared_weights)
        self._city_weights = {city: self._laid_out(weights) for city, weights in file.city_weights.items()}

    def _laid_out(self, weights: list[float]) -> Array:
        by_name = dict(zip(self.file.linear_features, weights, strict=True))
        return np.array([by_name.get(name, 0) for name in self._features], np.float32)

    def weights(self, city: str) -> dict[str, float]:
        """Returns the linear part's weights in a city."""
        weights = self.file.city_weights.get(city, self.file.shared_weights)
        return dict(zip(self.file.linear_features, weights, strict=True))

    def scores(self, city: str, by_name: Columns) -> Array:
        """(requests, places), on the scale of log odds."""
        return self.scores_and_part(city, by_name, ())[0]

    def scores_and_part(self, city: str, by_name: Columns, columns: Collection[str]) -> tuple[Array, Array]:
        """Returns the scores, and what the linear features that use any of these columns add to them."""
        shape = by_name["log_distance"].shape
        features = layers(by_name, self._features, shape).reshape(len(self._features), -1)
        weights = self._city_weights.get(city, self._shared_weights)
        # Not BLAS, whose rounding depends on a row's place in the batch.
        scores: Array = np.einsum("f,fr->r", weights, features).astype(float)
        if self._trees:
            correction = self._trees.predict(features[: len(self.file.tree_features)])
            if self.file.tree_scale:
                correction *= by_name[self.file.tree_scale].ravel()
            scores += self.file.tree_trust.get(city, UNSEEN_CITY_TRUST) * correction
        rows = _using(self._features, tuple(columns))
        return scores.reshape(shape), np.einsum("f,fr->r", weights[rows], features[rows]).reshape(shape)


@lru_cache(maxsize=256)
def _using(features: tuple[str, ...], columns: tuple[str, ...]) -> Array:
    return np.flatnonzero([not set(name.split(" * ")).isdisjoint(columns) for name in features])
