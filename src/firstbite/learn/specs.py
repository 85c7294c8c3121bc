"""Reads the specs in models/."""

import tomllib
from importlib.resources import files
from typing import Any, Literal

from firstbite.config import Section


def read_spec(model: str) -> dict[str, Any]:
    return tomllib.loads(files("firstbite.models").joinpath(model, "spec.toml").read_text(encoding="utf-8"))


class Feature(Section):
    prior: float | None = None  # Its weight in the linear part before any data. None leaves it out of that part.
    trees: Literal["rising", "falling", "free"] | None = None


class Promotion(Section):
    held_out_days: int
    clear_loss: float
    any_loss: float
    enough_examples: int


class RankerSpec(Section):
    features: dict[str, Feature]
    prior_strength: float
    local_strength: float
    city_half_weight: float
    max_trees: int
    lightgbm: dict[str, Any]
    promotion: Promotion

    @property
    def priors(self) -> dict[str, float]:
        return {name: feature.prior for name, feature in self.features.items() if feature.prior is not None}

    @property
    def tree_features(self) -> list[str]:
        return [name for name, feature in self.features.items() if feature.trees]


def ranker_spec() -> RankerSpec:
    return RankerSpec.model_validate(read_spec("ranker"))
