"""Compares a challenger with the live model, and with none, on days that it has not seen."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from firstbite.features.arrays import Array
from firstbite.learn.examples import Examples, add_scores
from firstbite.learn.specs import Promotion
from firstbite.scorers.model import Model
from firstbite.store.model_log import Comparison, Rival

AT_LAUNCH = "a new city"
_MOST_POSITION_WEIGHT = 5


def places_of_orders(scores: Array, is_rival: Array, is_chosen: Array) -> Array:
    """Where each order stood among its rivals, from 0, or infinity where it is not among them. Ties count half."""
    chosen = np.where(is_chosen, scores, -np.inf).max(1, keepdims=True)
    others = is_rival & ~is_chosen
    ahead = (others & (scores > chosen)).sum(1) + (others & (scores == chosen)).sum(1) / 2
    return np.asarray(np.where(is_chosen.any(1), ahead, np.inf))


def ndcg(places: Array) -> Array:
    return np.asarray((places < 10) / np.log2(np.minimum(places, 10) + 2))


def position_weights(attention: Array, is_chosen: Array) -> Array:
    """An order from low in the feed stands for the many that its position cost, or the old order would always win."""
    return np.asarray(np.exp(-(attention * is_chosen).sum(1)).clip(max=_MOST_POSITION_WEIGHT))


def mean_by_people(values: ArrayLike, weight: ArrayLike, customers: ArrayLike) -> tuple[float, float]:
    """A mean and its standard error. One person's orders are alike, so the error counts people and not orders."""
    share = np.asarray(weight, float) / np.asarray(weight, float).sum()
    mean = float(share @ np.asarray(values, float))
    by_person = np.bincount(np.unique(customers, return_inverse=True)[1], share * (np.asarray(values, float) - mean))
    people = len(by_person)
    return mean, float(np.sqrt(by_person @ by_person * people / (people - 1))) if people > 1 else 1.0


def judge(
    group: str, against: Rival, new: Array, old: Array, weight: ArrayLike, customers: ArrayLike, gate: Promotion
) -> Comparison:
    """`new` and `old` are the challenger's and its rival's NDCG on each order."""
    change, error = mean_by_people(new - old, weight, customers)
    # A launch cannot be run again, and no model is a safe choice for one. So there the challenger has less slack.
    errors = gate.errors_at_launch if (group, against) == (AT_LAUNCH, "no model") else gate.errors
    return Comparison(
        group=group,
        against=against,
        examples=len(new),
        challenger=round(mean_by_people(new, weight, customers)[0], 4),
        live=round(mean_by_people(old, weight, customers)[0], 4),
        standard_error=round(error, 4),
        holds_up=change + errors * error >= 0 or change > -gate.slight_loss,
    )


def compare(
    challenger: Model, rivals: Mapping[Rival, Model], held_out: Sequence[Examples], gate: Promotion
) -> list[Comparison]:
    def gains(model: Model) -> Array:
        places = [
            places_of_orders(
                model.ranker.scores(batch.window.snapshot.city, batch.columns), batch.is_rival, batch.is_chosen
            )
            for batch in add_scores(model.parts, held_out)
        ]
        return ndcg(np.concatenate(places))

    new, olds = gains(challenger), {name: gains(model) for name, model in rivals.items()}
    weight = np.concatenate([position_weights(batch.attention, batch.is_chosen) for batch in held_out])
    customers = np.concatenate([batch.customers for batch in held_out])
    is_new_user = np.concatenate([batch.evidence.order_count == 0 for batch in held_out])
    return [
        judge(group, name, new[members], old[members], weight[members], customers[members], gate)
        for name, old in olds.items()
        for group, members in (("all users", np.ones(len(new), bool)), ("new users", is_new_user))
        if members.any()
    ]


def goes_live(comparisons: Sequence[Comparison]) -> bool:
    """It must hold up everywhere. But where having no model would beat it, it may still replace a worse one."""
    improved = {
        comparison.group for comparison in comparisons if comparison.against != "no model" and comparison.low > 0
    }
    return all(
        comparison.holds_up or (comparison.against == "no model" and comparison.group in improved)
        for comparison in comparisons
    )
