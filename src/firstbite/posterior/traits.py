"""What a restaurant has in common with others, through which their orders tell about it."""

import numpy as np
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array
from firstbite.features.market import Geography
from firstbite.posterior.appeal import Traits

HEARSAY = 0  # Its column among the traits.
_MOST_GROUPS = 128  # Of areas, and of brands. The largest are kept.


class Kinds:
    """Cuisines, areas and brands as sparse columns. The numbers below are prior spreads of their effects, in logs."""

    def __init__(self, geography: Geography) -> None:
        self._catalogue = catalogue = geography.catalogue
        self._cuisines = scipy.sparse.csr_array(catalogue.taste.astype(float))
        self._areas, self._brands = _groups(geography.home_area), _groups(catalogue.brand)
        self.at_times = scipy.sparse.hstack([0.35 * self._cuisines, 0.3 * self._brands], "csr")
        self.in_areas = scipy.sparse.hstack([0.25 * self._cuisines, 0.2 * self._areas, 0.1 * self._brands], "csr")

    def traits(self, hearsay: Array) -> Traits:
        """`hearsay` is how much the starter lists name each restaurant."""
        catalogue = self._catalogue
        measures = [  # Each with the mean and spread of its weight.
            (hearsay, 0.5, 0.25),
            (catalogue.public_rating, 0.3, 0.15),
            (catalogue.fame, 0.3, 0.15),
            (catalogue.price, 0, 0.3),
            (np.abs(catalogue.price), 0, 0.3),
            (catalogue.delivery_time, -0.2, 0.3),
            (catalogue.breadth, 0.25, 0.25),  # More people find something on a wider menu.
        ]
        values, means, spreads = zip(*measures, strict=True)
        groups = [0.4 * self._cuisines, 0.2 * self._areas, 0.5 * self._brands]
        columns = scipy.sparse.hstack([scipy.sparse.csr_array(np.stack(values, 1)), *groups], "csr")
        more = 0, columns.shape[1] - len(measures)
        return Traits(columns, np.pad(means, more), np.pad(spreads, more, constant_values=1))


def _groups(member_of: Array) -> scipy.sparse.csr_array:
    sizes = np.bincount(member_of)
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_GROUPS, np.count_nonzero(sizes > 1))]
    return scipy.sparse.csr_array((np.ones(len(member_of)), (range(len(member_of)), member_of)))[:, largest]
