"""The training loop that the neural models share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import optax

from firstbite.features.arrays import Array
from firstbite.features.columns import softmax
from firstbite.features.market import Market
from firstbite.features.shortlist import SHORTLIST
from firstbite.learn.examples import Examples
from firstbite.learn.specs import read_spec
from firstbite.scorers.nets import NetInputs, Tensors

_BATCH = 128


class Net:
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
        items = {name: np.concatenate([arrays[name] for arrays in described]) for name in described[0]}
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
    features, user = batch.columns, inputs.user(batch.evidence)
    # The nets learn taste. Popularity, distance and position are given, so that they need not learn those too.
    given = softmax(features["near_share"] - 0.4 * features["log_distance"] + batch.attention, batch.is_rival).clip(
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
