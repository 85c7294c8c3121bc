"""Fits collaborative embeddings with implicit ALS, in one space for all cities."""

from collections.abc import Sequence

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse

from firstbite.features.arrays import unit_rows
from firstbite.features.listings import CUISINE_COLUMNS, listings
from firstbite.learn.base import BaseLearner, Parts
from firstbite.learn.examples import Scene
from firstbite.learn.specs import read_spec
from firstbite.scorers.weights import Weights


class Learner(BaseLearner):
    def weights(self, scenes: Sequence[Scene], parts: Parts) -> Weights:
        return _fit(scenes, self.settings.popularity.min_people, parts.get("embeddings"))


def _fit(scenes: Sequence[Scene], min_people: int, earlier: Weights | None) -> Weights:
    """Starts from the earlier fit, so that the space keeps its axes from one round to the next."""
    spec = read_spec("embeddings")
    orders = sparse.block_diag([scene.orders for scene in scenes], "csr")
    customers = np.asarray((orders > 0).sum(0)).ravel()
    # A vector learned from one or two people would say what else they order.
    known = np.flatnonzero(customers >= min_people)
    all_ids = [restaurant for scene in scenes for restaurant in scene.market.catalogue.ids]
    ids = [all_ids[place] for place in known]
    vectors = np.random.default_rng(0).normal(0, 0.01, (len(ids), spec["factors"])).astype(np.float32)

    orders = orders[:, known]
    orders = orders[np.diff(orders.indptr) > 1][: spec["max_users"]]
    if orders.nnz:
        orders.data = 1 + spec["confidence"] * np.log1p(orders.data)
        # Cities share no users. Each cuisine acts as one who orders it everywhere, which lines their spaces up.
        tags = sparse.vstack([listings(scene.market.catalogue).columns[:, :CUISINE_COLUMNS] for scene in scenes], "csr")
        anchors = tags[known].T.tocsr()
        anchors.data = 1 + spec["anchor_confidence"] * anchors.data
        als = AlternatingLeastSquares(
            spec["factors"], spec["regularization"], use_cg=False, iterations=spec["iterations"], random_state=0
        )
        als.item_factors = vectors + (earlier.rows_for("vectors", "restaurants", ids) if earlier else 0)
        als.fit(sparse.csr_matrix(sparse.vstack([orders, anchors]), dtype=np.float32), show_progress=False)
        vectors = unit_rows(als.item_factors)
    arrays = {"vectors": vectors.round(4), "customers": (customers[known] * bool(orders.nnz)).astype(np.float32)}
    return Weights(arrays, {"restaurants": ids, "half_trust_customers": spec["half_trust_customers"]})
