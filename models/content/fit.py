"""Fits the content model on warm restaurants, and measures its error on ones that it has not seen."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge

from firstbite.features.arrays import Array
from firstbite.features.listings import listings
from firstbite.features.market import Market
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Scene
from firstbite.learn.specs import read_spec
from firstbite.models.content.score import EMBEDDING, FOLDS, HOURS, RATE, folds
from firstbite.models.embeddings.score import learned_vectors
from firstbite.scorers.weights import Weights

_USUAL_CARRY_OVER, _CARRY_OVER_WORTH = 0.8, 4.0
_CITIES_LEFT_OUT = 3


class Learner(BaseLearner):
    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        return _fit([scene.market for scene in scenes], parts.get("embeddings"))


def _fit(markets: Sequence[Market], embeddings: Weights | None) -> Weights:
    spec = read_spec("content")
    parts = [_targets(market, embeddings) for market in markets]
    targets, weight = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    columns = sparse.vstack([listings(market.catalogue).columns for market in markets], "csr")
    fold = np.concatenate([folds(market.catalogue) for market in markets])
    rows = np.sort(np.argsort(-weight, kind="stable")[: min(np.count_nonzero(weight), spec["max_restaurants"])])
    features, targets, weight, fold = columns[rows], targets[rows], weight[rows], fold[rows]

    penalties = spec["penalties"]
    coefficients = np.zeros((FOLDS, columns.shape[1], targets.shape[1]), np.float32)
    variance = explained = 0.0
    carry_over = _USUAL_CARRY_OVER
    if len(rows) >= spec["min_restaurants"]:
        # There are fewer restaurants than columns, so ridge is solved over their likeness, which all folds share.
        dense = features[:, np.unique(features.indices)].toarray()
        likeness = dense @ dense.T
        tried = np.zeros((FOLDS, len(rows), len(penalties), targets.shape[1]), np.float32)
        errors = np.zeros((len(penalties), targets.shape[1]))
        for number in range(FOLDS):
            rest, held_out = fold != number, fold == number
            among = likeness[rest][:, rest]
            for place, penalty in enumerate(penalties):
                ridge = KernelRidge(alpha=penalty, kernel="precomputed").fit(among.copy(), targets[rest], weight[rest])
                tried[number, rest, place] = ridge.dual_coef_
            misses = np.tensordot(likeness[held_out], tried[number], 1) - targets[held_out, None]
            errors += np.tensordot(weight[held_out], misses**2, 1)
        # Averaging the penalties by how well each did is steadier from week to week than picking the best.
        for output in (slice(RATE, RATE + 1), HOURS, EMBEDDING):
            belief = softmax(-weight.sum() / 2 * np.log(errors[:, output].sum(1) + 1e-9))
            for number, dual in enumerate(np.einsum("frpo,p->fro", tried[..., output], belief)):
                coefficients[number, :, output] = features.T @ dual
        error = errors[:, RATE].min()
        city = np.repeat(range(len(markets)), [len(market.catalogue) for market in markets])[rows]
        carry_over = _carry_over(likeness, targets[:, RATE], weight, city, penalties[errors[:, RATE].argmin()])
        explained = float(1 - error / (weight @ targets[:, RATE] ** 2 + 1e-9))
        variance = float(error / weight.sum())

    # A gamma prior whose log has this variance is worth 1 / variance orders.
    worth = float(np.clip(1 / max(variance, 1e-3), *spec["prior_orders"])) if variance else spec["prior_orders"][0]
    facts = {"prior_orders": round(worth, 2), "explained": round(explained, 3), "restaurants": len(rows)}
    facts["carry_over"] = round(carry_over, 2)
    return Weights({"coefficients": coefficients.round(4)}, facts)


def _carry_over(likeness: Array, rates: Array, weight: Array, city: Array, penalty: float) -> float:
    """How much of a guess holds in another city: the slope of each one's rates on what the others would guess."""
    products, squares = _USUAL_CARRY_OVER * _CARRY_OVER_WORTH, _CARRY_OVER_WORTH
    for left_out in np.argsort(-np.bincount(city), kind="stable")[:_CITIES_LEFT_OUT]:
        held_out, rest = city == left_out, city != left_out
        if held_out.any() and rest.any():
            ridge = KernelRidge(alpha=penalty, kernel="precomputed").fit(
                likeness[rest][:, rest], rates[rest], weight[rest]
            )
            guess = ridge.predict(likeness[held_out][:, rest])
            guess -= np.average(guess, weights=weight[held_out])
            products, squares = (
                products + (weight[held_out] * guess) @ rates[held_out],
                squares + weight[held_out] @ guess**2,
            )
    return float(np.clip(products / squares, 0, 1))


def _targets(market: Market, embeddings: Weights | None) -> tuple[Array, Array]:
    """Each restaurant's outputs, and how well they are known."""
    weight = (1 - market.stats["uncertainty"]) * market.is_present
    meals = market.logs["meal_lift"][0, market.catalogue.meal_of_hour]
    # The posterior's mean is shrunk, most where least is known. A regression on it would be shrunk twice.
    rate = market.logs["appeal"][0, 0] * market.is_present
    rate = (rate - weight @ rate / (weight.sum() + 1e-9)) / np.sqrt(np.maximum(weight, 0.25))
    outputs = [rate[:, None], (meals + market.rhythm[:24]).T * market.is_present[:, None]]
    if embeddings:
        vectors, trust = learned_vectors(embeddings, market)
        outputs.append(vectors * np.sqrt(trust))
    targets = np.hstack(outputs)
    # Each city is its own yardstick.
    targets[:, : EMBEDDING.start] -= weight @ targets[:, : EMBEDDING.start] / (weight.sum() + 1e-9)
    return targets.astype(np.float32), weight
