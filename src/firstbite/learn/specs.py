"""Reads the specs in models/."""

import hashlib
import json
import tomllib
from importlib.resources import files
from typing import Any, Literal

from firstbite.config import Models, Section, Settings
from firstbite.features.declared import PREFIX


def read_spec(model: str) -> dict[str, Any]:
    return tomllib.loads(files("firstbite.models").joinpath(model, "spec.toml").read_text(encoding="utf-8"))


class Feature(Section):
    prior: float | None = None  # Its weight in the linear part before any data. None leaves it out of that part.
    strength: float | None = None  # How hard it is pulled towards that, in place of `prior_strength`.
    trees: Literal["rising", "falling", "free"] | None = None
    listing: bool = False  # A restaurant's listing fixes it.
    nightly: bool = False  # The nightly fit has measured it, on the scale of the score.
    model: str | None = None  # The model that it comes from.


class Promotion(Section):
    held_out_days: int
    slight_loss: float
    errors: float
    errors_at_launch: float


class RankerSpec(Section):
    features: dict[str, Feature]
    prior_strength: float
    local_strength: float
    listing_strength: float
    declared_strength: float
    nightly_strength: float
    listing_trees_from: int
    city_half_weight: float
    max_trees: int
    lightgbm: dict[str, Any]
    promotion: Promotion

    @property
    def priors(self) -> dict[str, float]:
        return {name: feature.prior for name, feature in self.features.items() if feature.prior is not None}

    def tree_features(self, restaurants: int) -> list[str]:
        is_few = restaurants < self.listing_trees_from
        return [name for name, feature in self.features.items() if feature.trees and not (feature.listing and is_few)]


def ranker_spec(models: Models) -> RankerSpec:
    """Without the features of the models that are off."""
    spec = RankerSpec.model_validate(read_spec("ranker"))
    features = {
        name: feature
        for name, feature in spec.features.items()
        if feature.model is None or getattr(models, feature.model)
    }
    return spec.model_copy(update={"features": features})


def with_declared(spec: RankerSpec, settings: Settings) -> RankerSpec:
    """Adds the company's own features."""
    declared = {PREFIX + name: Feature(prior=feature.prior) for name, feature in sorted(settings.features.items())}
    return spec.model_copy(update={"features": spec.features | declared})


def recipe(settings: Settings) -> str:
    """A hash of all that decides how a model is trained."""
    specs = [read_spec(name) for name, is_on in settings.models if is_on is True]
    chosen = settings.model_dump(mode="json", include={"meals", "popularity", "training", "models", "features"})
    return hashlib.sha256(json.dumps([specs, chosen]).encode()).hexdigest()[:12]
