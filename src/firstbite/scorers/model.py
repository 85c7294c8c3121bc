"""A whole model: the scorers that are switched on, and the ranker that weighs their scores with the other features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module

import numpy as np

from firstbite.config import RankBy
from firstbite.features.arrays import Array, Columns
from firstbite.features.declared import PREFIX, DeclaredColumn
from firstbite.features.evidence import Evidence, gather_evidence
from firstbite.features.general import general_columns
from firstbite.features.market import Market
from firstbite.features.personal import personal_columns
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist, rough_for_anybody, with_personal
from firstbite.models import PARTS
from firstbite.models.blend.score import blended, popular_scores, sides
from firstbite.models.content import score as content
from firstbite.models.ranker.score import Ranker, RankerFile
from firstbite.scorers.base import BaseScorer
from firstbite.scorers.declared import DeclaredScorer
from firstbite.scorers.weights import Weights
from firstbite.store.formats import parse

_SUFFIX = ".safetensors"
_PLAIN_K = 5.0  # For an arm that ranks by the blend where none has been fitted.
_MOST_ROUGH_SHIFT = 20  # In log odds, so that no declared value keeps a search's matches off the shortlist.
_UNINFORMED_WORTH = 2.0  # With no content model, "it is average" is worth this many orders.


@dataclass(frozen=True)
class Model:
    ranker: Ranker
    parts: Mapping[str, Weights] = field(default_factory=dict)

    @classmethod
    def load(cls, contents: Mapping[str, bytes]) -> Model:
        parts = {
            name.removesuffix(_SUFFIX): Weights.from_bytes(data)
            for name, data in contents.items()
            if name.endswith(_SUFFIX)
        }
        return cls(Ranker(parse(RankerFile, contents["ranker.json"], "ranker.json")), parts)

    def contents(self) -> dict[str, bytes]:
        parts = {name + _SUFFIX: weights.to_bytes() for name, weights in sorted(self.parts.items())}
        return {"ranker.json": self.ranker.file.to_bytes(), **parts}


class Scorers:
    """A model's parts, made ready for one market. A later scorer may use an earlier one's columns."""

    def __init__(self, parts: Mapping[str, Weights], market: Market, weights: Mapping[str, float] = {}) -> None:
        """`weights` are the ranker's in this city, which say what the declared features are worth."""
        self.all: dict[str, BaseScorer] = {}
        self._in_appeal: dict[str, Array] = {}
        if "declared" in parts:
            self.all["declared"] = declared = DeclaredScorer(parts["declared"], market, {})
            self._in_appeal = declared.in_appeal
        for name in filter(parts.__contains__, PARTS):
            self.all[name] = import_module(f"firstbite.models.{name}.score").Scorer(parts[name], market, self.all)
        # The content model also has a say in the shortlist, and in a newcomer's exploration.
        if isinstance(listed := self.all.get("content"), content.Scorer):
            self.guess, self._content_shift, self.hour_shift = listed.guess, listed.log_shift, listed.hour_shift
        else:
            self.guess = content.RateGuess(np.ones(len(market.catalogue)), _UNINFORMED_WORTH)
            self._content_shift = np.zeros(len(market.catalogue), np.float32)
            self.hour_shift = np.zeros((24, 1), np.float32)
        self._weights = {name.removeprefix(PREFIX): weights[name] for name in weights if name.startswith(PREFIX)}
        self.declared = {name: DeclaredColumn(market.catalogue, name) for name in self._weights}
        self.log_shift = self.log_shift_with({})

    def log_shift_with(self, live: Mapping[str, Mapping[str, float]]) -> Array:
        """Returns what the model adds to each restaurant's nightly posterior, whoever asks, given live values."""
        shift = np.zeros(len(self._content_shift), np.float32)
        for name, column in self.declared.items():
            shift += self._weights[name] * (column.replaced(live.get(name)) - self._in_appeal.get(name, 0))
        return np.asarray(self._content_shift + shift.clip(-_MOST_ROUGH_SHIFT, _MOST_ROUGH_SHIFT))

    def extend(self, evidence: Evidence, features: Columns) -> Columns:
        for scorer in self.all.values():
            features = features | scorer.columns(evidence, features)
        return features


@dataclass(frozen=True)
class Scored:
    scores: Array  # (requests, places), on the scale of log odds.
    personal_part: Array  # What the person's own tastes, taps and orders add to them.
    general: Callable[[], Array]  # The scores for just anybody who asks from there, which few requests need.


class CityModel:
    """From requests to scores: the one path that feeds, per-user lists and evaluation all take."""

    def __init__(self, model: Model, market: Market) -> None:
        self.model, self.market = model, market
        self.scorers = Scorers(model.parts, market, model.ranker.weights(market.catalogue.city.name))

    def rough_scores(self, batch: RequestBatch) -> Array:
        return with_personal(self.rough_for_anybody(batch), self.market, batch)

    def rough_for_anybody(self, batch: RequestBatch) -> Array:
        rough = rough_for_anybody(self.market, batch)
        rough += self.scorers.hour_shift[batch.hour]
        for row, request in zip(rough, batch.requests, strict=True):
            row += self.scorers.log_shift_with(request.values) if request.values else self.scorers.log_shift
        return rough

    def _general_columns(self, batch: RequestBatch, picks: Shortlist) -> Columns:
        general = general_columns(self.market, batch, picks)
        for name, column in self.scorers.declared.items():
            rows = zip(batch.requests, picks.restaurant, strict=True)
            general[PREFIX + name] = np.stack([column.replaced(request.values.get(name))[at] for request, at in rows])
        return general

    def columns(self, batch: RequestBatch, picks: Shortlist) -> Columns:
        features = self._general_columns(batch, picks) | personal_columns(self.market, batch, picks)
        return self.scorers.extend(gather_evidence(self.market, batch, picks), features)

    def score(
        self, batch: RequestBatch, picks: Shortlist, by: RankBy = "model", declared: Columns | None = None
    ) -> Scored:
        """`declared` are a replayed request's declared features, as they stood on its day."""
        evidence, general = gather_evidence(self.market, batch, picks), self._general_columns(batch, picks)
        general |= declared or {}
        personal, variety = personal_columns(self.market, batch, picks), self.market.variety[picks.restaurant]
        features, city = self.scorers.extend(evidence, general | personal), self.market.catalogue.city.name
        scores, personal_part = self.model.ranker.scores_and_part(city, features, personal)
        if by == "blend":
            scores = features["blend"] if "blend" in features else blended(*sides(evidence, features), _PLAIN_K)
        elif by != "model":
            scores = popular_scores(features)

        def for_anybody() -> Array:
            if not batch.amount.any():
                return np.asarray(scores + variety)
            if by != "model" or self.model.ranker.file.linear_features == ["blend"]:
                return np.asarray(popular_scores(features) + variety)
            shared = general | {name: features[name] for name in features if name.startswith(("content_", PREFIX))}
            return np.asarray(self.model.ranker.scores(city, shared) + variety)

        return Scored(scores + variety, personal_part, for_anybody)
