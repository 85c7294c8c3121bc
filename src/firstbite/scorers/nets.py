"""The layers and inputs that the neural models share. `xp` is jax.numpy in training and NumPy in the client."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from firstbite.features.arrays import Array, unit_rows
from firstbite.features.evidence import DECLARED, Evidence
from firstbite.features.listings import COMPACT_COLUMNS, listings
from firstbite.features.market import Market

Tensors = Mapping[str, Any]
TOUCHES = 16
PROFILE_COLUMNS = len(DECLARED) + 4 + COMPACT_COLUMNS
STATE_COLUMNS = 4


def tower(xp: ModuleType, weights: Tensors, name: str, *inputs: Any) -> Any:
    hidden = xp.tanh(xp.concatenate(inputs, -1) @ weights[f"{name}.in"] + weights[f"{name}.bias"])
    return hidden @ weights[f"{name}.out"]


def unit(xp: ModuleType, vectors: Any) -> Any:
    return vectors / xp.sqrt((vectors * vectors).sum(-1, keepdims=True) + 1e-6)


def pooled(vectors: Any, weight: Any) -> Any:
    return (vectors * weight[..., None]).sum(1) / (weight.sum(1, keepdims=True) + 1e-6)


def cosine_logits(xp: ModuleType, weights: Tensors, user: Any, offered: Any) -> Any:
    # A bare cosine would confine the sigmoid to 0.27-0.73, so its scale is learned.
    return xp.exp(weights["temperature"]) * (unit(xp, offered) * unit(xp, user)[:, None]).sum(-1)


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
