"""Lifts: how much more a restaurant sells in one area, meal or hour than was expected of it there."""

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array

_ROUNDS = 8
_MOST_FROM_ONE = 15  # However much a restaurant sells, it tells its kind no more than this many orders would.


def shrunk(seen: Array, expected: Array, prior_orders: Array | float) -> Array:
    """The log of a ratio that one order moves by only a fraction."""
    return np.asarray(np.log((seen + prior_orders) / (expected + prior_orders)))


def rescaled(expected: Array, seen: Array) -> Array:
    """With as much expected in each row as was seen there."""
    return np.asarray(expected * (seen.sum(-1, keepdims=True) / (expected.sum(-1, keepdims=True) + 1e-30)))


def pooled(seen: Array, expected: Array, kinds: scipy.sparse.csr_array) -> Array:
    """(rows, restaurants): the log lift that restaurants of a kind share, such as a cuisine's at breakfast.

    A column of `kinds` is scaled by its effect's prior spread. All rows take damped Newton steps together.
    """
    say = 1 / (1 + np.maximum(expected, seen / 2) / _MOST_FROM_ONE)
    seen, expected, across = (seen * say).T, (expected * say).T, kinds.T.tocsr()
    overlap = (across * kinds.sum(1)).tocsr()
    effects, lifts = np.zeros((kinds.shape[1], seen.shape[1])), np.zeros(seen.shape)
    for _ in range(_ROUNDS if seen.any() else 0):
        due = expected * np.exp(lifts)
        due *= seen.sum(0) / (due.sum(0) + 1e-9)
        effects += 1.3 * (across @ (seen - due) - effects) / (overlap @ np.maximum(due, (due + seen) / 2) + 1)
        lifts = kinds @ effects
    # A row's own level is no lift.
    return np.asarray(lifts - np.log(((expected * np.exp(lifts)).sum(0) + 1e-9) / (expected.sum(0) + 1e-9))).T
