"""A whole model: the scorers that are switched on, and the ranker that weighs their scores with the other features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from firstbite.config import RankBy
from firstbite.features.arrays import Array
from firstbite.features.columns import Columns, columns
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.features.shoppers import Shoppers
from firstbite.scorers.blend import BlendScorer, blended, popular_scores, sides
from firstbite.scorers.content import EMBEDDING, ContentScorer, RateGuess
from firstbite.scorers.early_signals import EarlySignalScorer
from firstbite.scorers.embeddings import EmbeddingScorer
from firstbite.scorers.nets import ColdWarmScorer, DropoutScorer
from firstbite.scorers.ranker import Ranker, RankerFile
from firstbite.scorers.weights import Weights
from firstbite.store.formats import parse

_SUFFIX = ".safetensors"
_PLAIN_K = 5.0  # For an arm that ranks by the blend where none has been fitted.
_UNINFORMED_WORTH = 2.0  # With no content model, "it is average" is worth this many orders.


class Scorer(Protocol):
    def columns(self, evidence: Evidence, found: Columns) -> Columns: ...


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

    def __init__(self, parts: Mapping[str, Weights], market: Market) -> None:
        self.all: dict[str, Scorer] = {}
        self.guess = RateGuess(np.ones(len(market.catalogue)), _UNINFORMED_WORTH)
        self.log_shift: Array = np.zeros(len(market.catalogue))
        self.rhythm: Array = np.zeros((len(market.catalogue), 24))
        predicted = None
        if "content" in parts:
            self.all["content"] = content = ContentScorer(parts["content"], market)
            self.guess, self.log_shift, self.rhythm = content.guess, content.log_shift, content.rhythm
            predicted = content.predicted[:, EMBEDDING]
        if "embeddings" in parts:
            self.all["embeddings"] = embeddings = EmbeddingScorer(parts["embeddings"], market, predicted)
            if "dropout_net" in parts:
                self.all["dropout_net"] = DropoutScorer(
                    parts["dropout_net"], market, embeddings.trust * embeddings.learned
                )
        if "early_signals" in parts:
            self.all["early_signals"] = EarlySignalScorer(parts["early_signals"], market)
        if "cold_warm" in parts:
            self.all["cold_warm"] = ColdWarmScorer(parts["cold_warm"], market)
        if "blend" in parts:
            self.all["blend"] = BlendScorer(parts["blend"])

    def extend(self, evidence: Evidence, found: Columns) -> Columns:
        for scorer in self.all.values():
            found = found | scorer.columns(evidence, found)
        return found


class CityModel:
    """From requests to scores: the one path that feeds, per-user lists and evaluation all take."""

    def __init__(self, model: Model, market: Market) -> None:
        self.model, self.market, self.scorers = model, market, Scorers(model.parts, market)

    def columns(self, shoppers: Shoppers, evidence: Evidence) -> Columns:
        return self.scorers.extend(evidence, columns(self.market, shoppers, evidence.picks))

    def scores(self, shoppers: Shoppers, evidence: Evidence, by: RankBy = "model") -> Array:
        found = self.columns(shoppers, evidence)
        if by == "model":
            scores = self.model.ranker.scores(self.market.catalogue.city.name, found)
        elif by == "blend":
            scores = found["blend"] if "blend" in found else blended(*sides(evidence, found), _PLAIN_K)
        else:
            scores = popular_scores(found)
        return np.asarray(scores + self.market.variety[evidence.picks.restaurant])
