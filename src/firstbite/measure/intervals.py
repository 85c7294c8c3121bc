"""A ratio of sums and its 95% interval, where the events of one person are alike."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import scipy  # Each of its parts loads on first use.


class Sums(NamedTuple):
    """Over independent units, each with a total (its orders, say) and a size (its visits)."""

    units: int = 0
    size: float = 0
    pending: int = 0
    total: float = 0
    total_squares: float = 0
    products: float = 0
    size_squares: float = 0
    so_far: float = 0  # The total of what is pending.

    @classmethod
    def sum(cls, parts: Iterable[Sums]) -> Sums:
        return cls._make(map(sum, zip(cls(), *parts, strict=True)))

    def weighted(self, weight: float) -> Sums:
        """Returns the sums with every unit counted `weight` times."""
        squares = (weight**2 * part for part in (self.total_squares, self.products, self.size_squares))
        return Sums(self.units, weight * self.size, self.pending, weight * self.total, *squares)


def interval(sums: Sums, highest: float, *, counts_events: bool) -> tuple[float, float]:
    """Wilson's interval for a value from 0 to `highest`, as wide as the spread between the units calls for.

    Unlike "plus or minus two errors", it leans away from the ends of the scale, and has a width at 0 out of 50.
    """
    value = sums.total / sums.size
    squares = sums.total_squares - 2 * value * sums.products + value**2 * sums.size_squares
    shape = value * (1 - value / highest)  # How the variance changes along the scale.
    units = sums.size**2 / sums.size_squares  # As many equal units as these are worth: fewer where a few are large.
    if squares > 1e-9 * sums.size_squares and shape > 0:
        spread = squares / sums.size**2 * units / (units - 1) / shape
    else:  # The units all agree, which shows no spread. So each counts as one all-or-nothing observation.
        spread = (highest if math.isfinite(highest) else 1) / units
    if counts_events:  # Never surer than if each event came from another person.
        spread = max(spread, 1 / sums.size)
    reach = float(scipy.special.stdtrit(max(1, units - 1), 0.975)) ** 2 * spread
    centre, half = value + reach / 2, math.sqrt(reach * max(0, shape) + reach**2 / 4)
    scale = 1 + reach / highest
    return max(0, (centre - half) / scale), min(highest, (centre + half) / scale)
