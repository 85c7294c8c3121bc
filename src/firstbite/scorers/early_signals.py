"""The early-signal model (ESPM): the chance of ordering each cuisine, from declared attributes and first actions."""

import numpy as np
from scipy.special import expit, logit

from firstbite.features.arrays import Array
from firstbite.features.columns import Columns, softmax
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.weights import Weights

_HOUR_BLOCKS = np.eye(8, dtype=np.float32)[(np.arange(24) + 1) // 3 % 8]


def context(evidence: Evidence) -> Array:
    """What has a weight of its own for each cuisine: who is asking, and when."""
    return np.hstack([evidence.declared, _HOUR_BLOCKS[evidence.hour]])


def usual_log_odds(market: Market, evidence: Evidence, found: Columns) -> Array:
    """(requests, cuisines): the odds of each cuisine for just anybody here, at no hour in particular."""
    chances = softmax(found["appeal"] + found["area_lift"] - found["log_distance"], evidence.picks.is_real)
    shares = (chances[:, None] @ market.catalogue.serves[evidence.picks.restaurant])[:, 0]
    return np.asarray(logit(shares.clip(1e-3, 1 - 1e-3)), np.float32)


def tilt(signals: Array, who: Array, signal_weights: Array, cuisine_weights: Array) -> Array:
    """(requests, cuisines), in log odds. Signals weigh the same for every cuisine, so they work for an unseen one."""
    return np.asarray(signals @ signal_weights + who @ cuisine_weights.T)


class EarlySignalScorer:
    def __init__(self, weights: Weights, market: Market) -> None:
        self._market, self._signal_weights = market, weights.arrays["signals"]
        self._cuisine_weights = weights.rows_for("cuisines", "cuisines", list(market.catalogue.cuisines) or [""])
        self._mix = market.catalogue.taste**2

    def cuisine_chances(self, evidence: Evidence, found: Columns) -> Array:
        return np.asarray(expit(usual_log_odds(self._market, evidence, found) + self._tilt(evidence)))

    def columns(self, evidence: Evidence, found: Columns) -> Columns:
        at = evidence.picks.restaurant
        lift = (self._mix[at] @ self._tilt(evidence)[:, :, None])[..., 0] * (1 - found["ordered_before"])
        return {"early_signal": lift, "early_signal_cold": lift * self._market.coldness[at]}

    def _tilt(self, evidence: Evidence) -> Array:
        return tilt(evidence.signals, context(evidence), self._signal_weights, self._cuisine_weights)
