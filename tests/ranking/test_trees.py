"""The array form of the trees gives what LightGBM gives."""

import lightgbm
import numpy as np
import pytest

from firstbite.models.ranker.trees import Trees


@pytest.mark.parametrize(("leaves", "least_rows"), [(2, 5), (16, 5), (31, 5), (64, 2), (16, 200), (16, 2000)])
def test_it_equals_lightgbm_also_at_the_thresholds(leaves, least_rows):
    random = np.random.default_rng(leaves)
    rows = random.normal(size=(700, 6)).astype(np.float32)
    rows[:, 0], rows[:, 1] = rows[:, 0].round(), rows[:, 1].clip(0)
    target = rows[:, 0] * rows[:, 1] + np.sin(3 * rows[:, 2]) + random.normal(size=700)
    settings = {"num_leaves": leaves, "min_data_in_leaf": least_rows, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, target), 12)
    text = booster.model_to_string()
    lines = (line.removeprefix("threshold=") for line in text.splitlines() if line.startswith("threshold="))
    edges = np.array(" ".join(lines).split(), np.float32)[:, None].repeat(6, 1)
    rows = np.concatenate([rows, edges, np.nextafter(edges, 9), np.nextafter(edges, -9)])
    rows[np.abs(rows) < 1e-30] = 0  # LightGBM does so itself, below 1e-35.
    expected = booster.predict(rows, raw_score=True, num_threads=1)
    np.testing.assert_allclose(Trees(text).predict(rows.T), expected, rtol=0, atol=1e-12)
