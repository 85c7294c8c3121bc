"""Each restaurant's appeal: the log of its order rate on equal terms, as a normal posterior.

Counts are Poisson. The prior is a regression on traits, fitted with each restaurant as one case however often it was
shown. So an unproven restaurant starts from what others like it turned out to be, and not from the much-shown few.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from firstbite.features.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROUNDS = 10
_USUAL_SPREAD, _USUAL_SPREAD_WORTH = 0.9, 10  # Between restaurants with the same traits; worth this many of them.
_LURE_SPREAD = 0.5  # Some places are opened more than they are ordered from.
_AREA_WORTH = 30  # The events after which an area's own rate counts half.


@dataclass(frozen=True)
class Stream:
    """One kind of event, as (areas, meals, restaurants): how many there were, and the chances that each place had."""

    events: Array
    chances: Array  # In any unit.
    is_opens: bool
    is_viewed: bool  # Distance is not yet in the chances of a card.


@dataclass(frozen=True)
class Traits:
    """What is known of each restaurant before it sells, with a normal prior on the weight of each column."""

    columns: csr_array
    mean: Array
    spread: Array


@dataclass(frozen=True)
class Appeal:
    mean: Array
    spread: Array
    uncertainty: Array  # The posterior's variance over the prior's: 1 with no evidence, and towards 0 with much.
    weights: Array  # Of the traits.
    screen_lift: Array  # (areas, restaurants): how much less, or more, distance matters once a card is on screen.
    expected: list[Array]  # For each stream, the events that these appeals would give.


def fit_appeal(streams: Sequence[Stream], traits: Traits, log_closeness: Array) -> Appeal:
    """`log_closeness` is (areas, restaurants). Newton steps for each restaurant alternate with the regression."""
    sums = [(stream, stream.events.sum(1), stream.chances.sum(1)) for stream in streams]
    weights, variance = traits.mean, _USUAL_SPREAD**2
    # Orders with no view have had their distances fitted already.
    on_screen, off_screen = _Curve(log_closeness), _Curve(log_closeness)
    mean, lure = traits.columns @ weights, np.zeros(log_closeness.shape[1])
    precision = np.zeros(len(mean))
    factors: list[Array] = []
    for number in range(_ROUNDS if streams else 0):
        # Row 0 is orders and row 1 opens.
        seen, due = np.zeros((2, 2, len(mean)))
        factors, viewed = [], np.zeros((2, *log_closeness.shape))
        for stream, events, chances in sums:
            near = on_screen.fitted if stream.is_viewed else (off_screen.fitted - log_closeness) * stream.is_opens
            factor = np.exp(mean + lure * stream.is_opens + near)
            factors.append(factor := factor * _scale(events, chances * factor))
            expected = chances * factor
            seen[int(stream.is_opens)] += events.sum(0)
            due[int(stream.is_opens)] += expected.sum(0)
            if stream.is_viewed:
                viewed += events, expected
            elif stream.is_opens:
                off_screen.step(events, expected)
        on_screen.step(*viewed)

        # What the counts alone would say, and how firmly. The mean of `seen` and `due` keeps a step from overshooting.
        firm = np.maximum(due, (due + seen) / 2) + 1e-9
        said = mean + (seen - due) / firm + np.outer([0, 1], lure)
        of_opens = 1 / (1 / firm[1] + _LURE_SPREAD**2)
        said_both = (firm[0] * said[0] + of_opens * said[1]) / (firm[0] + of_opens)
        firm_both = firm[0] + of_opens
        weights, level = _regress(traits, said_both, 1 / (variance + 1 / firm_both))
        prior = traits.columns @ weights
        departure = (said_both - level - prior) * variance / (variance + 1 / firm_both)
        mean = prior + departure
        lure = (said[1] - level - mean) * of_opens * _LURE_SPREAD**2
        precision = due[0] + 1 / (1 / (due[1] + 1e-9) + _LURE_SPREAD**2)
        if number >= _ROUNDS // 3:
            known = precision * variance / (1 + precision * variance)
            variance = (departure @ departure + _USUAL_SPREAD_WORTH * _USUAL_SPREAD**2) / (
                known.sum() + _USUAL_SPREAD_WORTH
            )

    uncertainty = 1 / (1 + precision * variance)
    expected = [stream.chances * factor[:, None] for stream, factor in zip(streams, factors, strict=True)]
    totals = np.array(
        [[events.sum(), events.sum() * stream.is_viewed] for stream, events, _ in sums] + [[1e-9, 0]]
    ).sum(0)
    screen_lift = (on_screen.fitted - log_closeness) * totals[1] / totals[0]
    return Appeal(mean, np.sqrt(variance * uncertainty), uncertainty, weights, screen_lift, expected)


class _Curve:
    """How much distance matters to a kind of event: a quadratic in the log closeness, which starts as that."""

    _PRIOR, _STRENGTH = np.array([1.0, 0]), np.array([0.4, 0.15]) ** -2

    def __init__(self, log_closeness: Array) -> None:
        self._terms = np.stack([log_closeness, (log_closeness.clip(-3, 0) + 1.5) ** 2])
        self._weights, self.fitted = self._PRIOR, log_closeness

    def step(self, events: Array, expected: Array) -> None:
        if not events.any():
            return
        # Within a restaurant, since its appeal takes up the rest.
        centred = self._terms - (self._terms * expected).sum(1, keepdims=True) / (expected.sum(0) + 1e-9)
        slope = (self._terms * (events - expected)).sum((1, 2)) - self._STRENGTH * (self._weights - self._PRIOR)
        bend = np.einsum("iar,jar->ij", centred * expected, centred) + np.diag(self._STRENGTH)
        self._weights = self._weights + np.linalg.solve(bend, slope).clip(-0.3, 0.3)
        self.fitted = np.tensordot(self._weights, self._terms, 1)


def _scale(events: Array, expected: Array) -> Array:
    """(areas, 1): makes the expected events add up to those seen, in the city and nearly so in each area."""
    overall = events.sum() / (expected.sum() + 1e-30)
    by_area = (events.sum(1) + _AREA_WORTH) / (overall * expected.sum(1) + _AREA_WORTH)
    return np.asarray(overall * by_area[:, None])


def _regress(traits: Traits, values: Array, weight: Array) -> tuple[Array, float]:
    """A ridge regression towards the traits' prior weights, with a free intercept."""
    columns, rest = traits.columns, values - traits.columns @ traits.mean
    totals, total = columns.T @ weight, weight.sum() + 1e-9
    gram = (columns.T @ (columns * weight[:, None])).toarray() - np.outer(totals, totals) / total
    moved = np.linalg.solve(
        gram + np.diag(traits.spread**-2.0), columns.T @ (weight * rest) - totals * (weight @ rest) / total
    )
    return traits.mean + moved, float((weight @ rest - totals @ moved) / total)
