"""How much an order at one restaurant says about another: EASE, a ridge regression of each on all the others.

Two places in one street share many customers whatever they cook. The regression credits that to the street as a whole,
and leaves to a pair only what the other restaurants do not explain.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array, numbers, places
from firstbite.features.catalogue import Catalogue

_PENALTY = 100.0  # In customers.
_MOST_SOLVED = 1_000  # The cost grows with its cube. A smaller restaurant's pairs are each taken alone.


def fit_companions(catalogue: Catalogue, pairs: pa.Table, customers: Array) -> pa.Table:
    """Returns the pairs, with a weight in place of each `order` pair's cosine. Those that say nothing are left out."""
    is_order = pc.field("kind") == "order"
    orders = pairs.filter(is_order)
    first, second = (places(orders, name, catalogue.index) for name in ("restaurant_id", "other_id"))
    shared = numbers(orders, "share") * np.sqrt((customers[first] + 10) * (customers[second] + 10))
    weights = shared / (customers[first] + _PENALTY)

    paired = np.unique(first)
    solved = paired[np.argsort(-customers[paired], kind="stable")[:_MOST_SOLVED]]
    row = np.full(len(catalogue), -1)
    row[solved] = np.arange(len(solved))
    if (is_solved := (row[first] >= 0) & (row[second] >= 0)).any():
        at, gram = (row[first[is_solved]], row[second[is_solved]]), np.diag(customers[solved].astype(float))
        gram[at] = shared[is_solved]
        weights[is_solved] = _ease(np.maximum(gram, gram.T))[at]

    orders = orders.set_column(orders.column_names.index("share"), "share", [weights.round(4).astype(np.float32)])
    return pa.concat_tables([pairs.filter(~is_order), orders.filter(pc.field("share") > 0).cast(pairs.schema)])


def _ease(gram: Array) -> Array:
    # Rare pairs are left out of the counts, which can make them inconsistent. The penalty grows to make up for that.
    penalty, identity = _PENALTY, np.eye(len(gram))
    while scipy.linalg.lapack.dpotrf(gram + penalty / 2 * identity)[1]:
        penalty *= 2
    inverse = np.linalg.inv(gram + penalty * identity)
    return np.asarray(-inverse / inverse.diagonal())
