"""Notices order times that carry no offset and are plainly in UTC."""

import numpy as np

from firstbite.engines import Engine
from firstbite.errors import RejectedError

# How food orders spread over a day, very roughly: next to none before dawn, most at lunch and dinner.
_USUAL_HOURS = np.array([3, 1.5, 0.7, 0.3, 0.3, 0.5, 1, 2.5, 4, 4, 4, 5, 7, 8, 6, 4, 4, 5, 6, 8, 9, 8, 6, 4])
_PLAIN_GAIN = 0.15  # Log-likelihood an order. Times that are five hours off gain about 0.5.
_ENOUGH_GAIN = 25  # The same in total, so that a handful of odd orders decides nothing.


def utc_read_as_local(engine: Engine) -> RejectedError | None:
    hours = engine.frame("SELECT * FROM unmarked_hours")
    if hours.empty:
        return None
    fit = np.log(_USUAL_HOURS)
    gain = float((hours.orders * (fit[hours.hour_if_utc] - fit[hours.hour_as_written])).sum())
    if gain > max(_ENOUGH_GAIN, _PLAIN_GAIN * hours.orders.sum()):
        return RejectedError(
            "The times in orders have no offset, and their hours fit UTC far better than local time. Say which they "
            'are: set timezone = "UTC", or the city\'s own zone, under [input] in firstbite.toml.'
        )
    return None
