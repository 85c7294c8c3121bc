"""Turns new restaurants' views and orders into weights: each one's share of tomorrow's exploration slots."""

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.config import Exploration
from firstbite.features.arrays import Array

_GRID = 160
_CONTENDERS, _STEPS = 12, np.linspace(0, 1, 24)
LEAST_WEIGHT = 1e-6  # Filters may remove every favourite, and the rest must still be drawable.
_MOST_FOR_THE_FLOOR = 0.9
# Once the floor is days of traffic behind, it cannot be met, and chasing it would only cost orders.
_HOPELESS_DAYS, _MOST_WHEN_HOPELESS = 2, 0.1
# Traffic and the draw both vary, so the pace aims a little early and a little high.
_SPARE_DAYS, _SPARE_VIEWS = 2, 1.03


def chances_of_being_best(alpha: Array, beta: Array) -> Array:
    """How often each would win a draw from these Beta distributions. It is Thompson sampling, worked out ahead."""
    low, high = (scipy.special.betaincinv(alpha, beta, quantile).max() for quantile in (1e-4, 1 - 1e-6))
    below = scipy.special.betainc(alpha[:, None], beta[:, None], np.geomspace(max(low, high * 1e-4), high, _GRID))
    log_below = np.log(np.maximum((below[:, 1:] + below[:, :-1]) / 2, 1e-300))
    wins = (np.diff(below) * np.exp(log_below.sum(0) - log_below)).sum(1)
    return np.asarray(wins / wins.sum())


def chances_of_best_draw(mean: Array, spread: Array) -> Array:
    """The same for normal distributions, quickly enough for one request. Only the likeliest few are given a chance."""
    chances, few = np.zeros(len(mean)), np.argsort(-mean - spread, kind="stable")[:_CONTENDERS]
    mean, spread = mean[few, None], spread[few, None] + 0.1  # The score has errors besides the restaurant's appeal.
    low, high = (mean - 3 * spread).max(), (mean + 3 * spread).max()
    below = scipy.special.ndtr((low + (high - low) * _STEPS - mean) / spread)
    middle = below[:, 1:] + below[:, :-1]
    wins = ((below[:, 1:] - below[:, :-1]) / middle) @ middle.prod(0)
    chances[few] = wins / wins.sum()
    return chances


def merit_weights(plan: Exploration, orders: Array, views: Array, guess: Array, prior_orders: float) -> Array:
    """`guess` is each restaurant's expected orders a view, and `prior_orders` what an average guess is worth."""
    if plan.policy == "epsilon_greedy":
        rate = np.where(views > 0, orders / np.maximum(views, 1e-9), np.inf)  # Each is tried once first.
        is_best = rate == rate.max()
        return np.asarray((1 - plan.epsilon) * is_best / is_best.sum() + plan.epsilon / len(views))
    if plan.policy == "flat":
        guess, worth = np.full(len(views), 0.5), 2.0
    else:
        guess = guess.clip(1e-4, 0.5)  # A guess of 0 is no distribution at all.
        worth = plan.prior_views or prior_orders / guess.mean()
    alpha, beta = guess * worth + orders, (1 - guess) * worth + np.maximum(views - orders, 0)
    return chances_of_being_best(plan.sharpness * alpha, plan.sharpness * beta)


def views_owed(plan: Exploration, views: Array, age_days: Array) -> Array:
    """How far each is behind the floor's pace by the end of its next day."""
    pace = np.minimum(1, (age_days + 1) / max(1, plan.floor_days - _SPARE_DAYS))
    return np.asarray(np.maximum(0, _SPARE_VIEWS * plan.floor_views * pace - views))


def floor_weights(owed: Array, slots: float, is_overdue: Array | bool = False) -> Array:
    """Each one's share of the expected slots for the floor's sake. The floor takes as many as it needs."""
    if owed.sum() > _HOPELESS_DAYS * slots:  # Debts that are past their day would crowd out those that can be met.
        owed = np.where(is_overdue, 0, owed)
    days_behind = owed.sum() / max(slots, 1e-9)
    for_floor = min(_MOST_FOR_THE_FLOOR, days_behind) if days_behind <= _HOPELESS_DAYS else _MOST_WHEN_HOPELESS
    return np.asarray(for_floor * owed / max(owed.sum(), 1e-9))


def slot_weights(merit: Array, floor: Array) -> Array:
    """Merit gets the slots that the floor leaves."""
    return np.asarray(np.maximum(floor + (1 - floor.sum()) * merit, LEAST_WEIGHT))
