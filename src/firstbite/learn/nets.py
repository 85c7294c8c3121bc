"""Trains Cold-Warm Net and DropoutNet in JAX. Their forward passes are the client's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from firstbite.config import ColdWarmParts
from firstbite.features.arrays import Array
from firstbite.features.columns import softmax
from firstbite.features.listings import COMPACT_COLUMNS, listings
from firstbite.features.market import Market
from firstbite.features.shortlist import SHORTLIST
from firstbite.learn.examples import Examples
from firstbite.learn.specs import read_spec
from firstbite.scorers import nets
from firstbite.scorers.embeddings import learned_vectors
from firstbite.scorers.nets import NetInputs, Tensors
from firstbite.scorers.weights import Weights
from firstbite.words import stable_hash

_BATCH = 128
_CUISINE_CLASSES = 128
_PRICE_CLASSES = 10


class _Net:
    """Learns round by round, carrying on from where it was."""

    def __init__(self, name: str, loss: Callable[[Tensors, Tensors], Any]) -> None:
        self.spec, self.random = read_spec(name), np.random.default_rng(0)
        self.parameters: dict[str, Any] = {"temperature": np.zeros(1, np.float32)}
        self._optimiser = optax.adamw(self.spec["learning_rate"], weight_decay=self.spec["weight_decay"])
        self._state: Any = None

        def step(parameters: Tensors, state: Any, batch: Tensors) -> tuple[Any, Any]:
            updates, state = self._optimiser.update(jax.grad(loss)(parameters, batch), state, parameters)
            return optax.apply_updates(parameters, updates), state

        self._step = jax.jit(step)

    def add(self, name: str, *shape: int, spread: float) -> None:
        self.parameters[name] = self.random.normal(0, spread, shape).astype(np.float32)

    def add_tower(self, name: str, inputs: int, outputs: int) -> None:
        self.add(f"{name}.in", inputs, self.spec["hidden"], spread=inputs**-0.5)
        self.add(f"{name}.bias", self.spec["hidden"], spread=0.1)
        self.add(f"{name}.out", self.spec["hidden"], outputs, spread=self.spec["hidden"] ** -0.5)

    def arrays(self) -> dict[str, Array]:
        return {name: np.asarray(values).round(4) for name, values in self.parameters.items()}

    def train(self, batches: Sequence[Examples], describe: Callable[[Market], Mapping[str, Array]]) -> None:
        """`describe` gives a market's per-restaurant inputs. The loss finds them as offered_NAME and touched_NAME."""
        markets = list(dict.fromkeys(batch.market for batch in batches))
        described = [describe(market) for market in markets]
        items = {name: np.concatenate([one[name] for one in described]) for name in described[0]}
        starts = dict(zip(markets, np.cumsum([0] + [len(market.catalogue) for market in markets]), strict=False))
        inputs = {market: NetInputs(market) for market in markets}
        parts = [_rows(batch, inputs[batch.market], int(starts[batch.market])) for batch in batches]
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        count = len(rows["offered"])
        self._state = self._state or self._optimiser.init(self.parameters)
        for _ in range(self.spec["epochs"] if count else 0):
            # Every batch has one shape, so that JAX compiles the step once.
            for chosen in np.resize(self.random.permutation(count), (-(-count // _BATCH), _BATCH)):
                batch = {name: values[chosen] for name, values in rows.items()}
                for role in ("offered", "touched"):
                    batch |= {f"{role}_{name}": values[batch[role]] for name, values in items.items()}
                batch["noise"] = self.random.random((_BATCH, SHORTLIST + 1), np.float32)
                self.parameters, self._state = self._step(self.parameters, self._state, batch)


def _rows(batch: Examples, inputs: NetInputs, start: int) -> dict[str, Array]:
    found, user = batch.columns, inputs.user(batch.evidence)
    # The nets learn taste. Popularity, distance and position are given, so that they need not learn those too.
    given = softmax(found["near_share"] - 0.4 * found["log_distance"] + batch.attention, batch.is_rival).clip(
        1e-5, 0.99
    )
    places = {
        "offered": batch.evidence.picks.restaurant + start,
        "is_rival": batch.is_rival.astype(np.float32),
        "is_chosen": batch.is_chosen.astype(np.float32),
        "given": np.log(given / (1 - given)).astype(np.float32),
    }
    padded = {name: np.pad(values, ((0, 0), (0, SHORTLIST - values.shape[1]))) for name, values in places.items()}
    return {
        name: values[batch.usable] for name, values in (padded | user | {"touched": user["touched"] + start}).items()
    }


def cold_warm_loss(weights: Tensors, batch: Tensors, parts: ColdWarmParts, strengths: Mapping[str, float]) -> Any:
    touched, offered = (
        nets.cold_warm_items(
            jnp, weights, batch[f"{role}_content"], weights["lookup"][batch[f"{role}_row"]], batch[f"{role}_trust"]
        )
        for role in ("touched", "offered")
    )
    out = nets.cold_warm(jnp, weights, batch, touched, offered, parts.gate)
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


class ColdWarmLearner:
    def __init__(self, restaurants: list[str], parts: ColdWarmParts) -> None:
        self._restaurants, self._parts = restaurants, parts
        self._row = {restaurant: row for row, restaurant in enumerate(restaurants)}
        strengths = read_spec("cold_warm")["strengths"]
        self._net = net = _Net("cold_warm", lambda weights, batch: cold_warm_loss(weights, batch, parts, strengths))
        size = net.spec["size"]
        net.add_tower("item", COMPACT_COLUMNS, size)
        net.add_tower("cold", nets.PROFILE_COLUMNS, size)
        net.add_tower("warm", 2 * size, size)
        net.add_tower("gate", nets.STATE_COLUMNS, 1)
        net.add("lookup", len(restaurants), size, spread=0.01)
        net.add("bias", 1, spread=0)
        net.add("cuisine", size, _CUISINE_CLASSES, spread=0.1)
        net.add("price", size, _PRICE_CLASSES, spread=0.1)

    def weights(self) -> Weights:
        return Weights(self._net.arrays(), {"restaurants": self._restaurants, "gate": self._parts.gate})

    def learn(self, batches: Sequence[Examples]) -> None:
        self._net.train(batches, self._describe)

    def _describe(self, market: Market) -> dict[str, Array]:
        catalogue, inputs = market.catalogue, NetInputs(market)
        classes = [stable_hash(cuisine) % _CUISINE_CLASSES for cuisine in catalogue.cuisines] or [0]
        has_price = np.array([one.price is not None for one in catalogue.restaurants])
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


def dropout_loss(weights: Tensors, batch: Tensors, hidden_share: float) -> Any:
    is_kept = (batch["noise"] >= hidden_share)[..., None]
    offered = nets.dropout_items(jnp, weights, batch["offered_content"], batch["offered_embedding"] * is_kept[:, 1:])
    logits = (
        nets.dropout_net(jnp, weights, batch, batch["touched_embedding"] * is_kept[:, :1], offered) + batch["given"]
    )
    return optax.softmax_cross_entropy(jnp.where(batch["is_rival"], logits, -1e4), batch["is_chosen"]).mean()


class DropoutLearner:
    def __init__(self) -> None:
        share, factors = read_spec("dropout_net")["hidden_share"], read_spec("embeddings")["factors"]
        self._net = net = _Net("dropout_net", lambda weights, batch: dropout_loss(weights, batch, share))
        net.add_tower("item", COMPACT_COLUMNS + factors, net.spec["size"])
        net.add_tower("user", nets.PROFILE_COLUMNS + factors, net.spec["size"])

    def weights(self) -> Weights:
        return Weights(self._net.arrays())

    def learn(self, batches: Sequence[Examples], embeddings: Weights) -> None:
        def describe(market: Market) -> dict[str, Array]:
            vectors, trust = learned_vectors(embeddings, market)
            return {"content": listings(market.catalogue).compact, "embedding": vectors * trust}

        self._net.train(batches, describe)
