"""The restaurants that a city's newest log entry takes out of feeds, whichever release is served."""

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.store.formats import LogEntry


class Removals:
    """Blocks, closures and temporary closures, each as a span of time."""

    def __init__(self, catalogue: Catalogue, entry: LogEntry) -> None:
        spans = [(restaurant, -np.inf, np.inf) for restaurant in entry.blocked]
        spans += [(restaurant, since.timestamp(), np.inf) for restaurant, since in entry.closures.items()]
        spans += [
            (restaurant, since.timestamp(), until.timestamp())
            for restaurant, breaks in entry.temporary_closures.items()
            for since, until in breaks
        ]
        spans = [span for span in spans if span[0] in catalogue.index]
        self._restaurant = np.array([catalogue.index[restaurant] for restaurant, *_ in spans], int)
        self._since, self._until = np.array([times for _, *times in spans], float).reshape(-1, 2).T

    def at(self, moment: float) -> Array:
        """Returns the restaurants that are out at that moment."""
        return self._restaurant.compress(self._in_force(moment))

    def span(self, restaurant: int, moment: float) -> tuple[float, float]:
        """Returns from and until when a restaurant that is out at that moment is out."""
        spans = self._in_force(moment) & (self._restaurant == restaurant)
        return float(self._since[spans].min()), float(self._until[spans].max())

    def _in_force(self, moment: float) -> Array:
        return np.asarray((self._since <= moment) & (moment < self._until))
