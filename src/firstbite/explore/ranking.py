"""One request's restaurants in order of merit, before exploration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.chains import NO_CHAIN, spread

_TIER_GAP = 1e4  # Larger than any difference in score.
_SORTED_WHOLE, _SORTED_EARLY = 256, 32


@dataclass(frozen=True)
class Ranking:
    """Arrays are over the city's restaurants."""

    scores: Array  # The log of the chance of an order, or -inf for one that only a slot may show.
    allowed: Array
    tier: Array
    chain: Array
    is_starter: Array
    log_affinity: Array | None = None  # Of how much likelier this person is to order from each than just anybody.
    earlier: Sequence[int] = ()  # The chain of each card on the pages before this one.

    def __iter__(self) -> Iterator[int]:
        """Yields the allowed restaurants, best first. A feed seldom needs more than a few, so the rest sort late."""
        early, at, key = self._sorted_early
        yield from early
        yield from at[key.argsort(kind="stable")[len(early) :]].tolist()

    @cached_property
    def _sorted_early(self) -> tuple[list[int], Array, Array]:
        """The first few in order, and then every ranked restaurant with its sort key."""
        at = (self.allowed & (self.scores > -np.inf)).nonzero()[0]
        key = _TIER_GAP * self.tier[at] - self.scores[at]
        if len(at) <= _SORTED_WHOLE:
            return at[key.argsort(kind="stable")].tolist(), at, key
        early = (key <= np.partition(key, _SORTED_EARLY)[_SORTED_EARLY]).nonzero()[0]
        return at[early[key[early].argsort(kind="stable")]].tolist(), at, key

    def cards(self, fixed: Mapping[int, int] = {}) -> Iterator[int]:
        """Yields the restaurants in the order of a feed, around those that are `fixed` by place."""
        return spread(self, self.chain, self.tier, fixed, self.earlier)

    def without(self, restaurants: Sequence[int]) -> Ranking:
        allowed = self.allowed.copy()
        allowed[list(restaurants)] = False
        return replace(self, allowed=allowed)

    def after(self, shown: Sequence[int | None]) -> Ranking:
        """Returns the ranking for the page that follows these cards. None is a card that the release does not know."""
        earlier = [NO_CHAIN if restaurant is None else self.chain.item(restaurant) for restaurant in shown]
        return replace(self.without([restaurant for restaurant in shown if restaurant is not None]), earlier=earlier)
