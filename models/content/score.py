"""The content model: a restaurant's order rate, daily rhythm and embedding, predicted from its listing."""

from dataclasses import dataclass

import numpy as np

from firstbite.features.arrays import Array, Columns
from firstbite.features.catalogue import Catalogue
from firstbite.features.evidence import Evidence
from firstbite.features.listings import listings
from firstbite.features.market import Market
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.weights import Weights
from firstbite.words import stable_hash

FOLDS = 5
_CITY_ORDERS = 2_000  # With this many, a city knows its cuisines' hours as well as other cities do.
RATE, HOURS, EMBEDDING = 0, slice(1, 25), slice(25, None)  # The columns of a prediction.


def folds(catalogue: Catalogue) -> Array:
    return np.array([stable_hash(restaurant) % FOLDS for restaurant in catalogue.ids])


def predict(weights: Weights, catalogue: Catalogue) -> Array:
    """Each restaurant is predicted by the fold that never saw it, so an old one looks just as a newcomer would."""
    fold, coefficients = folds(catalogue), weights.arrays["coefficients"]
    predicted = np.zeros((len(catalogue), coefficients.shape[2]), np.float32)
    for number in range(FOLDS):
        predicted[fold == number] = listings(catalogue).columns[fold == number] @ coefficients[number]
    return predicted


@dataclass(frozen=True)
class RateGuess:
    """Each restaurant's expected order rate against the city's average, and how many orders that guess is worth."""

    ratio: Array
    worth: float


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        self.predicted = predict(weights, market.catalogue)
        ratio = np.exp(self.predicted[:, RATE].clip(-2, 2))
        self.guess = RateGuess(ratio / ratio[market.is_present].mean(), weights.facts["prior_orders"])
        # The guess is a prior. It fades with the restaurant's own evidence, and as the city learns about its like.
        self._rate = np.log(self.guess.ratio) * market.stats["uncertainty"] * weights.facts.get("carry_over", 1)
        self._rhythm = (
            self.predicted[:, HOURS]
            * market.coldness[:, None]
            * _CITY_ORDERS
            / (_CITY_ORDERS + market.stats["orders"].sum())
        )
        self.hour_shift = np.ascontiguousarray(self._rhythm.T, np.float32)  # (hours, restaurants)
        self.log_shift = (self._rate * market.youth).astype(np.float32)

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        at = evidence.picks.restaurant
        return {"content_rate": self._rate[at], "content_hour": self._rhythm[at, evidence.hour[:, None]]}
