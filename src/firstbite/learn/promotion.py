"""Compares a challenger with the live model on days that neither has seen."""

from collections.abc import Sequence

import numpy as np

from firstbite.features.arrays import Array
from firstbite.learn.examples import Examples, add_scores
from firstbite.learn.specs import Promotion
from firstbite.scorers.model import Model
from firstbite.store.model_log import Comparison

_MOST_POSITION_WEIGHT = 5


def places_of_orders(scores: Array, is_rival: Array, is_chosen: Array) -> Array:
    """Where each order stood among its rivals, from 0, or infinity where it is not among them. Ties count half."""
    chosen = np.where(is_chosen, scores, -np.inf).max(1, keepdims=True)
    others = is_rival & ~is_chosen
    ahead = (others & (scores > chosen)).sum(1) + (others & (scores == chosen)).sum(1) / 2
    return np.where(is_chosen.any(1), ahead, np.inf)


def ndcg(places: Array) -> Array:
    return np.where(places < 10, 1 / np.log2(np.minimum(places, 10) + 2), 0)


def position_weights(attention: Array, is_chosen: Array) -> Array:
    """An order from low in the feed stands for the many that its position cost, or the old order would always win."""
    return np.asarray(np.exp(-(attention * is_chosen).sum(1)).clip(max=_MOST_POSITION_WEIGHT))


def compare(challenger: Model, live: Model, held_out: Sequence[Examples], gate: Promotion) -> list[Comparison]:
    def gains(model: Model) -> Array:
        places = [
            places_of_orders(
                model.ranker.scores(batch.window.vantage.city, batch.columns), batch.is_rival, batch.is_chosen
            )
            for batch in add_scores(model.parts, held_out)
        ]
        return ndcg(np.concatenate(places))

    new, old = gains(challenger), gains(live)
    weight = np.concatenate([position_weights(batch.attention, batch.is_chosen) for batch in held_out])
    is_new_user = np.concatenate([batch.evidence.order_count == 0 for batch in held_out])
    comparisons = []
    for group, members in ("all users", np.ones(len(new), bool)), ("new users", is_new_user):
        if not members.any():
            continue
        share, change = weight[members] / weight[members].sum(), (new - old)[members]
        mean = float(share @ change)
        error = float(np.sqrt(share**2 @ (change - mean) ** 2))
        is_clear_loss = mean < -gate.clear_loss and mean + 1.645 * error < 0 and members.sum() >= 10
        is_large_loss = mean < -gate.any_loss and members.sum() >= gate.enough_examples
        comparisons.append(
            Comparison(
                group=group,
                examples=int(members.sum()),
                challenger=round(float(share @ new[members]), 4),
                live=round(float(share @ old[members]), 4),
                standard_error=round(error, 4),
                holds_up=not (is_clear_loss or is_large_loss),
            )
        )
    return comparisons
