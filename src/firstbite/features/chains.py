"""Keeps one chain from filling a feed."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, filterfalse

import numpy as np

from firstbite.features.arrays import Array

MOST_BRANCHES, IN_CARDS = 2, 10
NO_CHAIN = -1


def is_crowded(chains: Array) -> Array:
    """For each row of cards' chains, whether `spread` would change it: some ten cards hold a branch too many."""
    later = np.zeros(chains.shape, np.int8)
    for gap in range(1, IN_CARDS):
        later[:, :-gap] += chains[:, :-gap] == chains[:, gap:]
    return np.asarray(((later >= MOST_BRANCHES) & (chains != NO_CHAIN)).any(1))


def spread(
    ranked: Iterable[int], chain: Array, tier: Array, fixed: Mapping[int, int] = {}, earlier: Sequence[int] = ()
) -> Iterator[int]:
    """The ranked restaurants in the order of a feed, with at most two branches of a chain in any ten cards.

    A branch too many waits for its next turn, and takes it early only when its tier has nothing else to show.
    `fixed` are restaurants by their place in the feed, which the others go around. `earlier` are the chains of the
    cards that it follows.
    """
    source, chain_of = filterfalse(set(fixed.values()).__contains__, ranked), chain.item
    waiting: list[int] = []
    shown = deque[int](earlier, maxlen=IN_CARDS - 1)

    def fits(restaurant: int, place: int) -> bool:
        if (its_chain := chain_of(restaurant)) == NO_CHAIN:
            return True
        return (
            shown.count(its_chain) + sum(at > place and chain_of(other) == its_chain for at, other in fixed.items())
            < MOST_BRANCHES
        )

    def next_for(place: int) -> int | None:
        for restaurant in waiting:
            if tier[restaurant] == tier[waiting[0]] and fits(restaurant, place):
                waiting.remove(restaurant)
                return restaurant
        for restaurant in source if not waiting or tier[waiting[-1]] == tier[waiting[0]] else ():
            is_lower = bool(waiting) and tier[restaurant] > tier[waiting[0]]
            if not is_lower and fits(restaurant, place):
                return restaurant
            waiting.append(restaurant)
            if is_lower:
                break
        return waiting.pop(0) if waiting else None

    for place in count(len(earlier)):
        if (chosen := fixed[place] if place in fixed else next_for(place)) is None:
            yield from (fixed[later] for later in sorted(fixed) if later > place)
            return
        shown.append(chain_of(chosen))
        yield chosen
