"""Cold-Warm Net's forward pass. `xp` is jax.numpy in training and NumPy in the client."""

from types import ModuleType
from typing import Any

import numpy as np

from firstbite.features.arrays import Columns
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.nets import NetInputs, Tensors, cosine_logits, pooled, tower, unit
from firstbite.scorers.weights import Weights


def cold_warm_items(xp: ModuleType, weights: Tensors, content: Any, looked_up: Any, trust: Any) -> Any:
    """A lookup knows no new restaurant, so it only adds to a content tower."""
    return tower(xp, weights, "item", content) + trust * looked_up


def cold_warm(xp: ModuleType, weights: Tensors, user: Tensors, touched: Any, offered: Any, has_gate: bool) -> Tensors:
    cold = tower(xp, weights, "cold", user["profile"])
    warm = tower(xp, weights, "warm", pooled(touched, user["touch_weight"]), touched[:, 0] * user["is_warm"])
    gate = 1 / (1 + xp.exp(-tower(xp, weights, "gate", user["state"]))) if has_gate else 0.5
    gate = gate * user["is_warm"]  # An empty history says nothing, whatever the warm expert makes of it.
    mixed = gate * unit(xp, warm) + (1 - gate) * unit(xp, cold)
    return {
        "mixed": cosine_logits(xp, weights, mixed, offered),
        "cold": cosine_logits(xp, weights, cold, offered),
        "warm": cosine_logits(xp, weights, warm, offered),
        "user": mixed,
        "gate": gate,
    }


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        self._weights, self._inputs = weights, NetInputs(market)
        looked_up = weights.rows_for("lookup", "restaurants", market.catalogue.ids)
        self._items = cold_warm_items(np, weights.arrays, self._inputs.content, looked_up, self._inputs.trust)

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        user = self._inputs.user(evidence)
        touched, offered = self._items[user["touched"]], self._items[evidence.picks.restaurant]
        return {
            "cold_warm": cold_warm(np, self._weights.arrays, user, touched, offered, self._weights.facts["gate"])[
                "mixed"
            ]
        }
