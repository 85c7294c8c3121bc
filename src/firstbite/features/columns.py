"""The ranker's features, for training and serving alike. None is, or encodes, an id."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from firstbite.features.arrays import Array, Columns
from firstbite.features.general import general_columns
from firstbite.features.market import Market
from firstbite.features.personal import personal_columns
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist


def columns(market: Market, batch: RequestBatch, picks: Shortlist) -> Columns:
    return general_columns(market, batch, picks) | personal_columns(market, batch, picks)


def softmax(scores: Array, is_real: Array) -> Array:
    odds = np.exp(np.minimum(scores - np.where(is_real, scores, -50).max(1, keepdims=True), 0)) * is_real
    return np.asarray(odds / (odds.sum(1, keepdims=True) + 1e-30))


def layers(features: Columns, names: Sequence[str], shape: tuple[int, ...]) -> Array:
    """(features, requests, places). A name such as "a * b" is the product of two columns.

    A column that is not there is 0: most requests have no taps, and many no history.
    """
    stacked = np.zeros((len(names), *shape), np.float32)
    plain, products = _plan(tuple(names), tuple(features))
    for place, name in plain:
        stacked[place] = features[name]
    for place, first, other in products:
        np.multiply(features[first], features[other], out=stacked[place], casting="unsafe")
    return stacked


@lru_cache(maxsize=256)
def _plan(names: tuple[str, ...], present: tuple[str, ...]) -> tuple[list[tuple[int, str]], list[tuple[int, str, str]]]:
    factors = [(place, name.split(" * ")) for place, name in enumerate(names) if set(name.split(" * ")) <= set(present)]
    plain = [(place, parts[0]) for place, parts in factors if len(parts) == 1]
    return plain, [(place, parts[0], parts[1]) for place, parts in factors if len(parts) == 2]
