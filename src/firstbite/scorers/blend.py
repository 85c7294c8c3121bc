"""The blend from popular to personal. Both sides are chances over the same shortlist, so they are on one scale."""

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.columns import Columns, softmax
from firstbite.features.evidence import Evidence
from firstbite.scorers.weights import Weights


def popular_scores(found: Columns) -> Array:
    """What sells near here at this hour, whoever is asking."""
    return np.asarray(found["near_share"] + found["hour_lift"] - 0.4 * found["log_distance"])


def sides(evidence: Evidence, found: Columns) -> tuple[Array, Array, Array]:
    """The popular chances, the personal chances, and n: the evidence about the user, counted in orders."""
    nearby = popular_scores(found)
    taste = 2 * (found["cuisine_match"] + found["favourite"] + found["like_opened"] + found["opened"])
    taste += 4 * (found["searched"] - found["skipped"]) + found.get("embedding_match", 0)
    orders = evidence.order_count[:, None]
    count = evidence.amount[:, None]
    again = found["own_share"] * evidence.picks.is_real * 0.6 * orders / (count + 1e-9)
    personal = again + (1 - again.sum(1, keepdims=True)) * softmax(nearby + taste, evidence.picks.is_real)
    return softmax(nearby, evidence.picks.is_real), personal, count


def blended(popular: Array, personal: Array, count: Array, k: float) -> Array:
    trust = count / (count + k)
    return np.asarray(np.log(trust * personal + (1 - trust) * popular + 1e-7))


class BlendScorer:
    def __init__(self, weights: Weights) -> None:
        self._k = float(weights.facts["k"])

    def columns(self, evidence: Evidence, found: Columns) -> Columns:
        return {"blend": blended(*sides(evidence, found), self._k)}
