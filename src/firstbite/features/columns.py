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


def layers(found: Columns, names: Sequence[str], shape: tuple[int, ...]) -> Array:
    """(features, requests, places). A name such as "a * b" is the product of two columns.

    A column that is not there is 0: most requests have no taps, and many no history.
    """
    stacked = np.zeros((len(names), *shape), np.float32)
    plain, products = _plan(tuple(names), tuple(found))
    for place, name in plain:
        stacked[place] = found[name]
    for place, one, other in products:
        np.multiply(found[one], found[other], out=stacked[place], casting="unsafe")
    return stacked


@lru_cache(maxsize=256)
def _plan(names: tuple[str, ...], found: tuple[str, ...]) -> tuple[list[tuple[int, str]], list[tuple[int, str, str]]]:
    factors = [(place, name.split(" * ")) for place, name in enumerate(names) if set(name.split(" * ")) <= set(found)]
    plain = [(place, own[0]) for place, own in factors if len(own) == 1]
    return plain, [(place, own[0], own[1]) for place, own in factors if len(own) == 2]
