"""The draws of one request. They come from a hash, so the same request gets the same feed in any process."""

import hashlib
import struct
from functools import cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from firstbite.features.arrays import Array

POSITIONS = 10  # The share is a fraction of this many.


class Dice(NamedTuple):
    """Independent numbers from 0 up to 1."""

    slots: float
    positions: float
    pick: float
    order: float
    random_slot: float
    random_pick: float


def roll(request_id: str, user_id: str | None, shown: int = 0) -> Dice:
    """After `shown` cards, the slots stay where they were, but what those cards gave away of the picks is void."""
    dice = _dice(f"{request_id}\n{user_id or ''}")
    if not shown:
        return dice
    fresh = _dice(f"{request_id}\n{user_id or ''}\n{shown}")
    return dice._replace(pick=fresh.pick, order=fresh.order, random_pick=fresh.random_pick)


def _dice(text: str) -> Dice:
    digest = hashlib.sha512(text.encode(errors="surrogatepass")).digest()
    return Dice(*[(word >> 11) / 2**53 for word in struct.unpack(">6Q", digest[:48])])


def slot_count(share: float, die: float) -> int:
    """Whole numbers whose mean is the share of ten. The lowest rolls get the extra slot."""
    whole, extra = divmod(round(share * POSITIONS, 9), 1)
    return int(whole) + (die < extra)


@cache
def _layouts(count: int, first_slot: int, length: int) -> list[tuple[int, ...]]:
    """Places from 0, and never two side by side. They start before `first_slot` only where they would not fit."""
    start = max(1, min(first_slot - 1, length - 2 * count + 1))
    end = max(length, start + 2 * count - 1)
    return [places for places in combinations(range(start, end), count) if all(b - a > 1 for a, b in pairwise(places))]


def slot_places(count: int, first_slot: int, length: int, die: float) -> list[int]:
    """`length` is the number of restaurants that the feed can have."""
    layouts = _layouts(count, first_slot, min(length, POSITIONS))
    return list(layouts[int(die * len(layouts))])


def slot_chances(share: float, first_slot: int) -> Array:
    """How often each of the positions is a slot, where there are enough restaurants to fill them."""
    whole, extra = divmod(round(share * POSITIONS, 9), 1)
    chances = np.zeros(POSITIONS)
    for count, often in (int(whole), 1 - extra), (int(whole) + 1, extra):
        layouts = _layouts(count, first_slot, POSITIONS) if often else []
        for places in layouts:
            chances[list(places)] += often / len(layouts)
    return chances


def pick(weights: Array, count: int, dice: Dice) -> tuple[Array, Array]:
    """Distinct picks for `count` slots, and for each the exact chance that it took its slot.

    Drawing one after another would make the second slot's chances depend on the first. Instead the weights are laid
    end to end and hit by evenly spaced points, and the hits are dealt to the slots from a random start.
    """
    chances = weights * count / weights.sum()
    while chances.max() > 1 + 1e-12:  # Nobody can be picked twice, so what is over 1 goes to the others.
        is_sure = chances >= 1
        chances = np.where(is_sure, 1, weights * (count - is_sure.sum()) / max(weights[~is_sure].sum(), 1e-300))
    start = int(dice.order * count)
    spots = [dice.pick + (start + slot) % count for slot in range(count)]
    hits = chances[:-1].cumsum().searchsorted(spots, side="right")  # The last takes whatever rounding leaves over.
    return hits, np.minimum(chances[hits], 1) / count
