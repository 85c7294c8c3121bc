"""What each part of a model does in training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from firstbite.config import Settings
from firstbite.features.catalogue import Catalogue
from firstbite.learn.examples import Examples, Scene
from firstbite.scorers.weights import Weights

type Parts = Mapping[str, Weights]


class BaseLearner(ABC):
    def __init__(self, catalogues: Sequence[Catalogue], settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        """Returns the part as it stands before a round. `parts` has the newest weights of each, its own included."""

    def learn(self, batches: Sequence[Examples], parts: Parts) -> None:  # noqa: B027
        """Learns from a round's examples, once they are scored. A part that needs only the scenes does nothing."""
