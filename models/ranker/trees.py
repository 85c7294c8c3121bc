"""Runs LightGBM's trees with array operations, which for one feed takes well under half the time of its own call."""

from collections.abc import Mapping

import numpy as np

from firstbite.features.arrays import Array

_ROWS_AT_ONCE = 128  # So that the work stays in the processor's cache.


class Trees:
    """For numeric features with no missing values, and up to 64 leaves a tree.

    All splits are tested at once. Each that goes right rules out the leaves on its left, and the leftmost leaf that
    remains is the one reached. That is the QuickScorer algorithm.
    """

    def __init__(self, text: str) -> None:
        """`text` is a model in LightGBM's text format."""
        blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
        fields = ((line.partition("=") for line in block.splitlines()) for block in blocks)
        trees = [{name: values.split() for name, _, values in tree} for tree in fields]
        leaves = max((len(tree["leaf_value"]) for tree in trees), default=1)
        splits = max(1, leaves - 1), len(trees)
        self._feature, self._threshold = np.zeros(splits, int), np.full((*splits, 1), np.inf, np.float32)
        self._left_leaves = np.zeros((*splits, 1), np.min_scalar_type(2**leaves - 1))  # A bit for each leaf.
        self._values, self._first_leaf = np.zeros((len(trees), leaves)), leaves * np.arange(len(trees))[:, None]
        for number, tree in enumerate(trees):
            self._lay_out(number, tree, 0 if tree["left_child"] else -1, 0)

    def predict(self, features: Array) -> Array:
        """Returns the sum of the trees for each column of a float32 array of (features, rows)."""
        sums = np.empty(features.shape[1])
        for start in range(0, len(sums), _ROWS_AT_ONCE):
            goes_right = features[:, start : start + _ROWS_AT_ONCE].take(self._feature, 0) > self._threshold
            ruled_out = np.bitwise_or.reduce(goes_right * self._left_leaves)
            leaf = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # The place of the lowest bit that is not set.
            sums[start : start + _ROWS_AT_ONCE] = self._values.take(self._first_leaf + leaf).sum(0)
        return sums

    def _lay_out(self, number: int, tree: Mapping[str, list[str]], node: int, first: int) -> int:
        """Numbers the node's leaves from `first`, left to right, and returns the next number."""
        if node < 0:
            self._values[number, first] = float(tree["leaf_value"][~node])
            return first + 1
        middle = self._lay_out(number, tree, int(tree["left_child"][node]), first)
        self._feature[node, number] = int(tree["split_feature"][node])
        self._threshold[node, number] = _rounded_down(float(tree["threshold"][node]))
        self._left_leaves[node, number] = 2**middle - 2**first
        return self._lay_out(number, tree, int(tree["right_child"][node]), middle)


def _rounded_down(threshold: float) -> np.float32:
    """A float32 is over this exactly when it is over the threshold."""
    nearest = np.float32(threshold)
    return np.nextafter(nearest, np.float32(-np.inf)) if float(nearest) > threshold else nearest
