"""Fits the content model on warm restaurants, and measures its error on ones that it has not seen."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import Ridge

from firstbite.features.arrays import Array
from firstbite.features.listings import listings
from firstbite.features.market import Market
from firstbite.learn.specs import read_spec
from firstbite.scorers.content import EMBEDDING, FOLDS, HOURS, RATE, folds
from firstbite.scorers.embeddings import learned_vectors
from firstbite.scorers.weights import Weights


def fit_content(markets: Sequence[Market], embeddings: Weights | None) -> Weights:
    spec = read_spec("content")
    parts = [_targets(market, embeddings) for market in markets]
    targets, weight, noise = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    columns = sparse.vstack([listings(market.catalogue).columns for market in markets], "csr")
    fold = np.concatenate([folds(market.catalogue) for market in markets])
    rows = np.sort(np.argsort(-weight, kind="stable")[: min(np.count_nonzero(weight), spec["max_restaurants"])])
    used = np.unique(columns[rows].indices)
    features, targets, weight, noise, fold = (
        columns[rows][:, used].toarray(),
        targets[rows],
        weight[rows],
        noise[rows],
        fold[rows],
    )

    penalties = spec["penalties"]
    coefficients = np.zeros((FOLDS, columns.shape[1], targets.shape[1]), np.float32)
    variance = explained = 0.0
    if len(rows) >= spec["min_restaurants"]:
        tried = np.zeros((FOLDS, len(used), len(penalties), targets.shape[1]), np.float32)
        for number in range(FOLDS):
            rest = fold != number
            for place, penalty in enumerate(penalties):
                ridge = Ridge(penalty, fit_intercept=False).fit(features[rest], targets[rest], weight[rest])
                tried[number, :, place] = ridge.coef_.T
        errors = np.zeros((len(penalties), targets.shape[1]))
        for number in range(FOLDS):
            own = fold == number
            misses = np.tensordot(features[own], tried[number], 1) - targets[own, None]
            errors += np.tensordot(weight[own], misses**2, 1)
        # Averaging the penalties by how well each did is steadier from week to week than picking the best.
        for output in (slice(RATE, RATE + 1), HOURS, EMBEDDING):
            belief = softmax(-weight.sum() / 2 * np.log(errors[:, output].sum(1) + 1e-9))
            coefficients[:, used, output] = np.einsum("fcpo,p->fco", tried[..., output], belief)
        error = errors[:, RATE].min()
        explained = float(1 - error / (weight @ targets[:, RATE] ** 2 + 1e-9))
        variance = float((error - weight @ noise) / weight.sum())

    # A gamma prior whose log has this variance is worth 1 / variance orders.
    worth = float(np.clip(1 / max(variance, 1e-3), *spec["prior_orders"])) if variance else spec["prior_orders"][0]
    facts = {"prior_orders": round(worth, 2), "explained": round(explained, 3), "restaurants": len(rows)}
    return Weights({"coefficients": coefficients.round(4)}, facts)


def _targets(market: Market, embeddings: Weights | None) -> tuple[Array, Array, Array]:
    """Each restaurant's outputs, how well they are known, and how much of the rate's spread is mere chance."""
    orders, expected = market.stats["orders"], market.stats["expected_orders"]
    weight = expected / (expected + 3)
    rate = np.log((orders + 1) / (expected + 1))
    outputs = [rate[:, None], market.hour_lift.T]
    if embeddings:
        vectors, trust = learned_vectors(embeddings, market)
        outputs.append(vectors * np.sqrt(trust))
    targets = np.hstack(outputs)
    # Each city is its own yardstick.
    targets[:, : EMBEDDING.start] -= weight @ targets[:, : EMBEDDING.start] / (weight.sum() + 1e-9)
    return targets, weight, orders / (orders + 1) ** 2
