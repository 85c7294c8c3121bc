"""DropoutNet's forward pass. `xp` is jax.numpy in training and NumPy in the client."""

from types import ModuleType
from typing import Any, cast

import numpy as np

from firstbite.features.arrays import Columns
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.models.embeddings import score as embeddings
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.nets import NetInputs, Tensors, cosine_logits, pooled, tower
from firstbite.scorers.weights import Weights


def dropout_items(xp: ModuleType, weights: Tensors, content: Any, embedding: Any) -> Any:
    return tower(xp, weights, "item", content, embedding)


def dropout_net(xp: ModuleType, weights: Tensors, user: Tensors, touched: Any, offered: Any) -> Any:
    """`touched` holds collaborative embeddings, which training hides for some users and restaurants."""
    return cosine_logits(
        xp, weights, tower(xp, weights, "user", user["profile"], pooled(touched, user["touch_weight"])), offered
    )


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        collaborative = cast(embeddings.Scorer, earlier["embeddings"])
        embedding = collaborative.trust * collaborative.learned
        self._weights, self._inputs, self._embedding = weights, NetInputs(market), embedding
        self._items = dropout_items(np, weights.arrays, self._inputs.content, embedding)

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        user = self._inputs.user(evidence)
        touched, offered = self._embedding[user["touched"]], self._items[evidence.picks.restaurant]
        return {"dropout_net": dropout_net(np, self._weights.arrays, user, touched, offered)}
