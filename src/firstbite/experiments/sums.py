"""Arrays of people's totals, in the form that an interval is worked out from."""

from firstbite.features.arrays import Array
from firstbite.measure.intervals import Sums


def sum_up(totals: Array, sizes: Array, people: Array) -> Sums:
    """`people` is how many have each total and size."""
    totals, sizes = totals.astype(float), sizes.astype(float)
    return Sums(
        units=int(people.sum()),
        size=(people @ sizes).item(),
        total=(people @ totals).item(),
        total_squares=(people @ totals**2).item(),
        products=(people @ (totals * sizes)).item(),
        size_squares=(people @ sizes**2).item(),
    )
