"""The forward passes of Cold-Warm Net and DropoutNet. `xp` is jax.numpy in training and NumPy in the client."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from firstbite.features.arrays import Array, Columns, unit_rows
from firstbite.features.evidence import DECLARED, Evidence
from firstbite.features.listings import COMPACT_COLUMNS, listings
from firstbite.features.market import Market
from firstbite.scorers.weights import Weights

Tensors = Mapping[str, Any]
TOUCHES = 16
PROFILE_COLUMNS = len(DECLARED) + 4 + COMPACT_COLUMNS
STATE_COLUMNS = 4


def _tower(xp: ModuleType, weights: Tensors, name: str, *inputs: Any) -> Any:
    hidden = xp.tanh(xp.concatenate(inputs, -1) @ weights[f"{name}.in"] + weights[f"{name}.bias"])
    return hidden @ weights[f"{name}.out"]


def _unit(xp: ModuleType, vectors: Any) -> Any:
    return vectors / xp.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-6)


def _pooled(vectors: Any, weight: Any) -> Any:
    return (vectors * weight[..., None]).sum(1) / (weight.sum(1, keepdims=True) + 1e-6)


def _logits(xp: ModuleType, weights: Tensors, user: Any, offered: Any) -> Any:
    # A bare cosine would confine the sigmoid to 0.27-0.73, so its scale is learned.
    return xp.exp(weights["temperature"]) * (_unit(xp, offered) * _unit(xp, user)[:, None]).sum(-1)


def cold_warm_items(xp: ModuleType, weights: Tensors, content: Any, looked_up: Any, trust: Any) -> Any:
    """A lookup knows no new restaurant, so it only adds to a content tower."""
    return _tower(xp, weights, "item", content) + trust * looked_up


def cold_warm(xp: ModuleType, weights: Tensors, user: Tensors, touched: Any, offered: Any, has_gate: bool) -> Tensors:
    cold = _tower(xp, weights, "cold", user["profile"])
    warm = _tower(xp, weights, "warm", _pooled(touched, user["touch_weight"]), touched[:, 0] * user["is_warm"])
    gate = 1 / (1 + xp.exp(-_tower(xp, weights, "gate", user["state"]))) if has_gate else 0.5
    gate = gate * user["is_warm"]  # An empty history says nothing, whatever the warm expert makes of it.
    mixed = gate * _unit(xp, warm) + (1 - gate) * _unit(xp, cold)
    return {
        "mixed": _logits(xp, weights, mixed, offered),
        "cold": _logits(xp, weights, cold, offered),
        "warm": _logits(xp, weights, warm, offered),
        "user": mixed,
        "gate": gate,
    }


def dropout_items(xp: ModuleType, weights: Tensors, content: Any, embedding: Any) -> Any:
    return _tower(xp, weights, "item", content, embedding)


def dropout_net(xp: ModuleType, weights: Tensors, user: Tensors, touched: Any, offered: Any) -> Any:
    """`touched` holds collaborative embeddings, which training hides for some users and restaurants."""
    return _logits(
        xp, weights, _tower(xp, weights, "user", user["profile"], _pooled(touched, user["touch_weight"])), offered
    )


class NetInputs:
    """What both nets are fed about a market's restaurants and about a request."""

    def __init__(self, market: Market) -> None:
        catalogue = market.catalogue
        self.content = listings(catalogue).compact
        customers = np.expm1(market.stats["customers"])[:, None]
        self.trust = customers / (customers + 20)
        # A cuisine is described by its restaurants, so an unseen one still means something.
        self._cuisines = unit_rows(catalogue.serves.T @ self.content) * np.sqrt(self.content.shape[1]) / 2

    def user(self, evidence: Evidence) -> dict[str, Array]:
        signals = evidence.tastes.signals
        wanted = (signals[..., 0] + signals[..., 2] - signals[..., 3]) @ self._cuisines
        turn = evidence.hour[:, None] * np.array([1, 2]) * np.pi / 12
        weight = np.zeros((len(signals), max(TOUCHES, evidence.tastes.touched.shape[1])), np.float32)
        touched = np.zeros(weight.shape, np.int32)
        weight[:, : evidence.tastes.touched.shape[1]], touched[:, : evidence.tastes.touched.shape[1]] = (
            evidence.tastes.touch_weight,
            evidence.tastes.touched,
        )
        strongest = np.argsort(-weight, axis=1, kind="stable")[:, :TOUCHES]
        state = [
            np.log1p(evidence.order_count),
            np.log1p(evidence.signal_count),
            evidence.has_favourites,
            evidence.tastes.declared.any(1),
        ]
        return {
            "profile": np.hstack([evidence.tastes.declared, np.sin(turn), np.cos(turn), wanted], dtype=np.float32),
            "state": np.stack(state, axis=1, dtype=np.float32),
            "is_warm": np.sign(weight.max(1, keepdims=True)),
            "touched": np.take_along_axis(touched, strongest, 1),
            "touch_weight": np.take_along_axis(weight, strongest, 1),
        }


class ColdWarmScorer:
    def __init__(self, weights: Weights, market: Market) -> None:
        self._weights, self._inputs = weights, NetInputs(market)
        looked_up = weights.rows_for("lookup", "restaurants", market.catalogue.ids)
        self._items = cold_warm_items(np, weights.arrays, self._inputs.content, looked_up, self._inputs.trust)

    def columns(self, evidence: Evidence, found: Columns) -> Columns:
        user = self._inputs.user(evidence)
        touched, offered = self._items[user["touched"]], self._items[evidence.picks.restaurant]
        return {
            "cold_warm": cold_warm(np, self._weights.arrays, user, touched, offered, self._weights.facts["gate"])[
                "mixed"
            ]
        }


class DropoutScorer:
    def __init__(self, weights: Weights, market: Market, embedding: Array) -> None:
        self._weights, self._inputs, self._embedding = weights, NetInputs(market), embedding
        self._items = dropout_items(np, weights.arrays, self._inputs.content, embedding)

    def columns(self, evidence: Evidence, found: Columns) -> Columns:
        user = self._inputs.user(evidence)
        touched, offered = self._embedding[user["touched"]], self._items[evidence.picks.restaurant]
        return {"dropout_net": dropout_net(np, self._weights.arrays, user, touched, offered)}
