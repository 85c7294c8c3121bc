"""Applies the filters that a user has chosen."""

from collections import defaultdict

import numpy as np

from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.request import Filters
from firstbite.words import plain


class FilterIndex:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._price = np.array([restaurant.price for restaurant in catalogue.restaurants], float)
        # The catalogue's own index keeps only the commoner cuisines.
        self._serving: dict[str, list[int]] = defaultdict(list)
        for place, restaurant in enumerate(catalogue.restaurants):
            for cuisine in restaurant.cuisines:
                self._serving[plain(cuisine)].append(place)

    def rules(self, filters: Filters | None) -> dict[str, Array]:
        """Returns, for each filter that is set, whether each restaurant meets it."""
        met: dict[str, Array] = {}
        if filters is None:
            return met
        if filters.cuisines:
            met["cuisines"] = np.zeros(len(self._price), bool)
            for cuisine in set(map(plain, filters.cuisines)):
                met["cuisines"][self._serving.get(cuisine, [])] = True
        if filters.max_price is not None:
            met["max_price"] = self._price <= filters.max_price
        if filters.pure_veg:
            met["pure_veg"] = self._catalogue.is_veg
        if filters.exclude:
            met["exclude"] = ~self._catalogue.mask(filters.exclude)
        return met
