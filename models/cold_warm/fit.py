"""Trains Cold-Warm Net in JAX, through the client's own forward pass."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from firstbite.config import ColdWarmParts, Settings
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.listings import COMPACT_COLUMNS
from firstbite.features.market import Market
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Examples, Scene
from firstbite.learn.nets import Net
from firstbite.learn.specs import read_spec
from firstbite.models.cold_warm.score import cold_warm, cold_warm_items
from firstbite.scorers.nets import PROFILE_COLUMNS, STATE_COLUMNS, NetInputs, Tensors
from firstbite.scorers.weights import Weights
from firstbite.words import stable_hash

_CUISINE_CLASSES = 128
_PRICE_CLASSES = 10


def cold_warm_loss(weights: Tensors, batch: Tensors, parts: ColdWarmParts, strengths: Mapping[str, float]) -> Any:
    touched, offered = (
        cold_warm_items(
            jnp, weights, batch[f"{role}_content"], weights["lookup"][batch[f"{role}_row"]], batch[f"{role}_trust"]
        )
        for role in ("touched", "offered")
    )
    out = cold_warm(jnp, weights, batch, touched, offered, parts.gate)
    logits = {name: out[name] + batch["given"] + weights["bias"] for name in ("mixed", "cold", "warm")}
    errors = {name: optax.sigmoid_binary_cross_entropy(values, batch["is_chosen"]) for name, values in logits.items()}
    # The warm expert must be right by itself to be worth learning from.
    loss = errors["mixed"] + strengths["teacher"] * errors["warm"] * batch["is_warm"]
    if parts.distillation:
        teacher = jax.lax.stop_gradient(jax.nn.sigmoid(logits["warm"]))
        is_worse = jax.lax.stop_gradient(errors["cold"] > errors["warm"]) * batch["is_warm"]
        loss += strengths["distillation"] * is_worse * optax.sigmoid_binary_cross_entropy(logits["cold"], teacher)
    total = (loss * batch["is_rival"]).sum(1).mean()
    if parts.auxiliary:
        for task in ("cuisine", "price"):
            wanted = (batch[f"offered_{task}"] * batch["is_chosen"][..., None]).sum(1)
            total += strengths["auxiliary"] * optax.softmax_cross_entropy(out["user"] @ weights[task], wanted).mean()
    return total


class Learner(BaseLearner):
    def __init__(self, catalogues: Sequence[Catalogue], settings: Settings) -> None:
        restaurants = [restaurant for catalogue in catalogues for restaurant in catalogue.ids]
        parts = settings.models.cold_warm_parts
        self._restaurants, self._parts = restaurants, parts
        self._row = {restaurant: row for row, restaurant in enumerate(restaurants)}
        strengths = read_spec("cold_warm")["strengths"]
        self._net = net = Net("cold_warm", lambda weights, batch: cold_warm_loss(weights, batch, parts, strengths))
        size = net.spec["size"]
        net.add_tower("item", COMPACT_COLUMNS, size)
        net.add_tower("cold", PROFILE_COLUMNS, size)
        net.add_tower("warm", 2 * size, size)
        net.add_tower("gate", STATE_COLUMNS, 1)
        net.add("lookup", len(restaurants), size, spread=0.01)
        net.add("bias", 1, spread=0)
        net.add("cuisine", size, _CUISINE_CLASSES, spread=0.1)
        net.add("price", size, _PRICE_CLASSES, spread=0.1)

    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        return Weights(self._net.arrays(), {"restaurants": self._restaurants, "gate": self._parts.gate})

    def learn(self, batches: Sequence[Examples], parts: Parts) -> None:
        self._net.train(batches, self._describe)

    def _describe(self, market: Market) -> dict[str, Array]:
        catalogue, inputs = market.catalogue, NetInputs(market)
        classes = [stable_hash(cuisine) % _CUISINE_CLASSES for cuisine in catalogue.cuisines] or [0]
        has_price = np.array([restaurant.price is not None for restaurant in catalogue.restaurants])
        edges: Array = (
            np.quantile(catalogue.price[has_price], np.arange(1, 10) / 10) if has_price.any() else np.zeros(0)
        )
        return {
            "content": inputs.content,
            "trust": inputs.trust,
            "row": np.array([self._row[restaurant] for restaurant in catalogue.ids], np.int32),
            # All zeros, and so no loss, where the cuisine or the price is unknown.
            "cuisine": catalogue.taste**2 @ np.eye(_CUISINE_CLASSES, dtype=np.float32)[classes],
            "price": np.eye(_PRICE_CLASSES, dtype=np.float32)[np.searchsorted(edges, catalogue.price)]
            * has_price[:, None],
        }
