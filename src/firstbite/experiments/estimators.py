"""What a policy would have earned in the logged slots, four ways, each with a 95% interval."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from firstbite.experiments.sums import sum_up
from firstbite.features.arrays import Array
from firstbite.measure.intervals import interval

MIN_EFFECTIVE = 100  # With a smaller effective sample size, a few slots decide both an estimate and its interval.


class Trial(NamedTuple):
    """A policy on the logged slots. Each array has a value a slot."""

    person: Array  # Numbered from 0.
    reward: Array
    weight: Array  # The policy's chance of the logged restaurant, over the log's.
    most_weight: Array  # What that would be for the policy's favourite, in a uniform log.
    guess: Array  # The reward model on the logged restaurant,
    direct: Array  # and on what the policy would show.

    @property
    def robust(self) -> Array:
        return np.asarray(self.direct + self.weight * (self.reward - self.guess))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Judgement:
    effective_sample_size: float
    mean_weight: float  # Near 1 where the log tried all that the policy would show.
    orders: int  # Those that the estimates rest on.
    kept: int | None  # By replay.
    estimates: dict[str, Estimate]  # By method.
    gain: Estimate | None = None  # Over the first policy.

    @property
    def is_enough(self) -> bool:
        return self.effective_sample_size >= MIN_EFFECTIVE


def estimate(trial: Trial, *, is_uniform: bool) -> Judgement:
    weight, reward, every = trial.weight, trial.reward, np.ones(len(trial.weight))
    if not weight.any():
        return Judgement(0, 0, 0, None, {})
    estimates, kept = {}, None
    if is_uniform:
        # Slots with few candidates match more often. Thinning them to the same odds keeps the mix of slots true.
        is_kept = np.random.default_rng(0).random(len(weight)) * trial.most_weight.max() < weight
        if kept := int(is_kept.sum()):
            estimates["replay"] = rate(trial.person, is_kept * reward, is_kept)
    estimates["ips"] = rate(trial.person, weight * reward, every)
    estimates["snips"] = normalised = rate(trial.person, weight * reward, weight)
    estimates["doubly_robust"] = rate(trial.person, trial.robust, every)
    orders = int(reward[weight > 0].sum())
    if not orders:  # Then the two that divide by all the slots see no spread, and would be far too sure.
        estimates |= {
            name: Estimate(estimates[name].value, 0, max(estimates[name].high, normalised.high))
            for name in ("ips", "doubly_robust")
        }
    return Judgement(float(weight.sum() ** 2 / (weight @ weight)), float(weight.mean()), orders, kept, estimates)


def rate(person: Array, totals: Array, sizes: Array) -> Estimate:
    """A person's slots are summed first, since they are alike."""
    totals, sizes = np.bincount(person, totals), np.bincount(person, sizes)
    sums = sum_up(totals, sizes, (sizes > 0).astype(int))
    value = sums.total / sums.size
    # Weights can carry an estimate past the ends of the scale.
    bounded = sums._replace(total=min(max(sums.total, 0), sums.size))
    return Estimate(value, *interval(bounded, 1, counts_events=False))


def gain(trial: Trial, base: Trial) -> Estimate:
    """The doubly robust difference. Both ran on the same slots, so it is surer than their two intervals suggest."""
    gaps = trial.robust - base.robust
    value = float(gaps.mean())
    reach = float(ndtri(0.975) * np.linalg.norm(np.bincount(trial.person, gaps - value)) / len(gaps))
    return Estimate(value, value - reach, value + reach)
