"""From requests to scores: the one path that feeds, per-user lists and evaluation all take."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from firstbite.features.arrays import Array
from firstbite.features.columns import columns
from firstbite.features.market import Market
from firstbite.features.ranker import Ranker
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import SHORTLIST, Shortlist, shortlist

T = TypeVar("T")


def in_batches(items: Sequence[T], market: Market) -> Iterator[Sequence[T]]:
    """Runs short enough that a (requests, restaurants) array stays small."""
    size = max(8, min(256, 500_000 // len(market.catalogue)))
    return (items[start : start + size] for start in range(0, len(items), size))


def rank(ranker: Ranker, market: Market, shoppers: Shoppers, allowed: Array, top: int) -> tuple[Shortlist, Array]:
    picks = shortlist(market, shoppers, allowed, max(top, SHORTLIST))
    return picks, ranker.scores(market.catalogue.city.name, columns(market, shoppers, picks))
