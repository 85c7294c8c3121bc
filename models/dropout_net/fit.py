"""Trains DropoutNet in JAX, through the client's own forward pass."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import optax

from firstbite.config import Settings
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.listings import COMPACT_COLUMNS, listings
from firstbite.features.market import Market
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Examples, Scene
from firstbite.learn.nets import Net
from firstbite.learn.specs import read_spec
from firstbite.models.dropout_net.score import dropout_items, dropout_net
from firstbite.models.embeddings.score import learned_vectors
from firstbite.scorers.nets import PROFILE_COLUMNS, Tensors
from firstbite.scorers.weights import Weights


def dropout_loss(weights: Tensors, batch: Tensors, hidden_share: float) -> Any:
    is_kept = (batch["noise"] >= hidden_share)[..., None]
    offered = dropout_items(jnp, weights, batch["offered_content"], batch["offered_embedding"] * is_kept[:, 1:])
    logits = dropout_net(jnp, weights, batch, batch["touched_embedding"] * is_kept[:, :1], offered) + batch["given"]
    return optax.softmax_cross_entropy(jnp.where(batch["is_rival"], logits, -1e4), batch["is_chosen"]).mean()


class Learner(BaseLearner):
    def __init__(self, catalogues: Sequence[Catalogue], settings: Settings) -> None:
        share, factors = read_spec("dropout_net")["hidden_share"], read_spec("embeddings")["factors"]
        self._net = net = Net("dropout_net", lambda weights, batch: dropout_loss(weights, batch, share))
        net.add_tower("item", COMPACT_COLUMNS + factors, net.spec["size"])
        net.add_tower("user", PROFILE_COLUMNS + factors, net.spec["size"])

    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        return Weights(self._net.arrays())

    def learn(self, batches: Sequence[Examples], parts: Parts) -> None:
        def describe(market: Market) -> dict[str, Array]:
            vectors, trust = learned_vectors(parts["embeddings"], market)
            return {"content": listings(market.catalogue).compact, "embedding": vectors * trust}

        self._net.train(batches, describe)
