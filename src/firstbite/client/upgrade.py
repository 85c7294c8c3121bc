"""Reads the tables of a release that firstbite 0.1 published, as today's tables."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from firstbite.features.arrays import numbers, places, scatter
from firstbite.features.distance import BANDS
from firstbite.features.market import HOURS_AND_DAYS, by_restaurant


def upgraded(old: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """What such a release lacks is given the value that says nothing."""
    stats, hours = old["restaurant_stats"], old["hour_lifts"]
    ids, uncertainty = stats["restaurant_id"], 3 / (3 + numbers(stats, "expected_orders"))
    at = (
        places(hours, "restaurant_id", {restaurant_id: n for n, restaurant_id in enumerate(ids.to_pylist())}),
        numbers(hours, "hour").astype(int),
    )
    tables = {
        "areas": _with(old["areas"], order_rate=0.1),
        "restaurant_stats": _with(stats, uncertainty=uncertainty, spread=np.sqrt(uncertainty), hearsay=0.0, mass=0.0),
        "rhythms": by_restaurant(ids, scatter((len(ids), HOURS_AND_DAYS), at, np.log(numbers(hours, "lift")))),
        "reaches": by_restaurant(ids, np.zeros((len(ids), BANDS), np.float32)),
        "cells": _with(old["cells"], offer=1.0),
        "pairs": _with(old["co_orders"], kind="order"),
    }
    return {**old, **tables}


def upgraded_histories(histories: pa.Table) -> pa.Table:
    return histories if "let_down" in histories.column_names else _with(histories, hour=np.nan, let_down=0.0)


def _with(table: pa.Table, **columns: object) -> pa.Table:
    for name, values in columns.items():
        table = table.append_column(name, pa.array(np.full(len(table), values)))
    return table
