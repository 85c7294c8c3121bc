"""Collaborative embeddings. A restaurant starts at the content model's prediction and moves to its learned vector."""

import numpy as np

from firstbite.features.arrays import Array, Columns, unit_rows
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.models.content import score as content
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.weights import Weights


def learned_vectors(weights: Weights, market: Market) -> tuple[Array, Array]:
    """Each restaurant's learned vector, and the trust in it: n / (n + k) over its customers."""
    ids = market.catalogue.ids
    customers = np.minimum(weights.rows_for("customers", "restaurants", ids), np.expm1(market.stats["customers"]))
    trust = customers / (customers + weights.facts["half_trust_customers"])
    return weights.rows_for("vectors", "restaurants", ids), trust[:, None].astype(np.float32)


def fold_in(vectors: Array, touched: Array, weight: Array) -> Array:
    """A user's vector from what they touched, so that it is current without a refit and nothing personal is stored."""
    user: Array = (weight[:, None] @ vectors[touched])[:, 0] / (weight.sum(1, keepdims=True) + 1)
    return user


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        self.learned, self.trust = learned_vectors(weights, market)
        listed = earlier.get("content")
        start = listed.predicted[:, content.EMBEDDING] if isinstance(listed, content.Scorer) else 0
        self.vectors = self.trust * self.learned + (1 - self.trust) * start

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        user = unit_rows(fold_in(self.vectors, evidence.tastes.touched, evidence.tastes.touch_weight))
        match = (self.vectors[evidence.picks.restaurant] @ user[:, :, None])[..., 0]
        # A restaurant is trivially like itself, and the history features say that better.
        return {"embedding_match": match * (1 - features.get("ordered_before", 0))}
