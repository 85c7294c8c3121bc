"""Distance in bands, which the nightly fit and the features share."""

from math import log

import numpy as np

from firstbite.features.arrays import Array

BANDS = 24
UNKNOWN_KM = 5.0
AREA_KM = 1.0  # Measured from an area's centre, a distance is this vague.
_NEAREST_KM, _RATIO = 0.1, 1.3
BAND_KM = _NEAREST_KM * (_RATIO ** (np.arange(BANDS) + 0.5) - 1)


def band(km: Array) -> Array:
    """Each band is 1.3 times as wide as the last. The last takes all beyond 40 km, and an unknown distance."""
    steps = np.log(km / _NEAREST_KM + 1)  # NumPy's log1p is several times slower, and this runs over a whole city.
    steps /= log(_RATIO)
    return np.asarray(np.fmin(steps, BANDS - 1, out=steps), np.intp)


def usual_pull(km: Array) -> Array:
    """The log of how much a distance favours a restaurant, until a city's own orders say otherwise."""
    return np.asarray(-1.1 * np.log(km + 0.3) - km / 25)


BAND_PULL = usual_pull(BAND_KM).astype(np.float32)
