"""The early-signal model (ESPM): the chance of ordering each cuisine, from declared attributes and first actions."""

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array, Columns, side_by_side
from firstbite.features.columns import softmax
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.weights import Weights

_HOUR_BLOCKS = np.eye(8, dtype=np.float32)[(np.arange(24) + 1) // 3 % 8]


def context(evidence: Evidence) -> Array:
    """What has a weight of its own for each cuisine: who is asking, and when."""
    return np.concatenate([evidence.tastes.declared, _HOUR_BLOCKS[evidence.hour]], 1)


def usual_log_odds(market: Market, evidence: Evidence, features: Columns) -> Array:
    """(requests, cuisines): the odds of each cuisine for just anybody here, at no hour in particular."""
    is_untried = evidence.picks.is_real & (features.get("ordered_before", 0) == 0)
    chances = softmax(features["appeal"] + features["area_lift"] - features["log_distance"], is_untried)
    shares = (chances[:, None] @ market.catalogue.serves[evidence.picks.restaurant])[:, 0]
    return np.asarray(scipy.special.logit(shares.clip(1e-3, 1 - 1e-3)), np.float32)


def tilts(signals: Array, who: Array, signal_weights: Array, cuisine_weights: Array) -> tuple[Array, Array]:
    """Both (requests, cuisines), in log odds. A signal weighs the same for every cuisine, also an unseen one."""
    return signals @ signal_weights, who @ cuisine_weights.T


class Scorer(BaseScorer):
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        self._market, self._signal_weights = market, weights.arrays["signals"]
        self._cuisine_weights = weights.rows_for("cuisines", "cuisines", list(market.catalogue.cuisines) or [""])
        self._overall = self._cuisine_weights @ weights.arrays["usual_context"]
        self._mix = market.catalogue.taste**2

    def cuisine_chances(self, evidence: Evidence, features: Columns) -> Array:
        tilted = sum(tilts(evidence.tastes.signals, context(evidence), self._signal_weights, self._cuisine_weights))
        return np.asarray(scipy.special.expit(usual_log_odds(self._market, evidence, features) + tilted))

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        # It is about trying something: the history features already say who will order again.
        mix = self._mix[evidence.picks.restaurant] * (1 - np.asarray(features.get("ordered_before", 0)))[..., None]
        # Past orders are in the model so that taps are not credited with them. The ranker has its own view of them.
        by_signals, by_context = tilts(
            evidence.tastes.signals[..., :-1], context(evidence), self._signal_weights[:-1], self._cuisine_weights
        )
        # A cuisine's overall appeal was learned from these very restaurants. The content model guesses that honestly.
        lifts = mix @ side_by_side([by_signals, by_context - self._overall])
        return {"early_signal": lifts[..., 0], "early_context": lifts[..., 1]}
