"""The blend from popular to personal. Both sides are chances over the same shortlist, so they are on one scale."""

import numpy as np

from firstbite.features.arrays import Array, Columns
from firstbite.features.columns import softmax
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.weights import Weights

_TASTES = dict.fromkeys(("cuisine_match", "favourite", "like_opened", "opened"), 2.0)
_TASTES |= {"searched": 4, "skipped": -4, "let_down": -3, "embedding_match": 1}


def popular_scores(features: Columns) -> Array:
    """What sells near here at this hour, whoever is asking."""
    return np.asarray(features["near_share"] + features["hour_lift"] - 0.4 * features["log_distance"])


def sides(evidence: Evidence, features: Columns) -> tuple[Array, Array, Array]:
    """The popular chances, the personal chances, and n: the evidence about the user, counted in orders."""
    nearby = popular_scores(features)
    taste = sum(weight * features[name] for name, weight in _TASTES.items() if name in features)
    orders = evidence.order_count[:, None]
    count = evidence.amount[:, None]
    again = features.get("own_share", 0) * evidence.picks.is_real * 0.6 * orders / (count + 1e-9)
    personal = again + (1 - again.sum(1, keepdims=True)) * softmax(nearby + taste, evidence.picks.is_real)
    return softmax(nearby, evidence.picks.is_real), personal, count


def blended(popular: Array, personal: Array, count: Array, k: float) -> Array:
    trust = count / (count + k)
    return np.asarray(np.log(trust * personal + (1 - trust) * popular + 1e-7))


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        self._k = float(weights.facts["k"])

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        return {"blend": blended(*sides(evidence, features), self._k)}
