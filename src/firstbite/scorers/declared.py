"""Takes out of each declared feature what a restaurant's appeal already shows, so that it counts once."""

import numpy as np

from firstbite.features.arrays import Array, Columns
from firstbite.features.declared import PREFIX
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.base import BaseScorer, Earlier
from firstbite.scorers.weights import Weights


class DeclaredScorer(BaseScorer):
    """A place that always gives 20% off has sold with that discount. Only a change, or an unproven place's, is news."""

    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        usual = weights.rows_for("usual", "restaurants", market.catalogue.ids).T
        in_appeal = (usual * (1 - market.stats["uncertainty"])).astype(np.float32)
        self.in_appeal: dict[str, Array] = dict(zip(weights.facts["spreads"], in_appeal, strict=True))

    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        return {
            PREFIX + name: features[PREFIX + name] - in_appeal[evidence.picks.restaurant]
            for name, in_appeal in self.in_appeal.items()
            if PREFIX + name in features
        }
