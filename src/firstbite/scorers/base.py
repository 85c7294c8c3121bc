"""What each part of a model does when a request is scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from firstbite.features.arrays import Columns
from firstbite.features.evidence import Evidence
from firstbite.features.market import Market
from firstbite.scorers.weights import Weights

type Earlier = Mapping[str, BaseScorer]


class BaseScorer(ABC):
    @abstractmethod
    def __init__(self, weights: Weights, market: Market, earlier: Earlier) -> None:
        """Makes the part ready for one market. `earlier` are the parts before it that are switched on."""

    @abstractmethod
    def columns(self, evidence: Evidence, features: Columns) -> Columns:
        """Returns the features that this part adds to those found so far."""
