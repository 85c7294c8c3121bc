"""A company's own features: numeric columns of the restaurants, whose live values a request may carry."""

from collections.abc import Collection, Mapping
from itertools import repeat

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.store.formats import Restaurant

PREFIX = "features."  # The ranker's column is named as the setting is, so it cannot clash with a built-in one.
_LARGEST = 1e9  # Scores are single precision.


class DeclaredColumn:
    """One feature in one city. Values are measured from the city's median, which also stands in for an empty one."""

    def __init__(self, catalogue: Catalogue, name: str) -> None:
        self._index, self._name = catalogue.index, name
        values = np.array([restaurant.features.get(name, np.nan) for restaurant in catalogue.restaurants])
        known = values[~np.isnan(values)].clip(-_LARGEST, _LARGEST)
        self._median = float(np.median(known)) if len(known) else 0.0
        self.listed = np.nan_to_num(self._from_median(values))

    def replaced(self, given: Mapping[str, float] | None) -> Array:
        """Returns each restaurant's value: the given one where there is one, and otherwise the catalogue's."""
        if not given:
            return self.listed
        values = np.append(self.listed, np.float32(0))  # The extra place takes the ids that this city does not have.
        at = np.fromiter(map(self._index.get, given, repeat(-1)), int, len(given))
        values[at] = self._from_median(np.fromiter(given.values(), float, len(given)))
        return values[:-1]

    def of_catalogue(self, earlier: Collection[Restaurant]) -> Array:
        """Returns the values in an earlier catalogue. Where it lacks the feature or a restaurant, they are today's."""
        if not any(self._name in restaurant.features for restaurant in earlier):
            return self.listed
        return self.replaced({row.restaurant_id: row.features.get(self._name, self._median) for row in earlier})

    def _from_median(self, values: Array) -> Array:
        return np.asarray(values.clip(-_LARGEST, _LARGEST) - self._median, np.float32)
