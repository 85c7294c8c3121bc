"""The rival's fit: a logistic regression with a normal prior on each weight."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

Floats = NDArray[np.floating]
_MOST_STEPS = 40  # Each night starts from the last one's weights.


def fit(
    rows: sparse.csr_array, is_taken: Floats, worth: Floats, prior_mean: Floats, prior_spread: Floats, start: Floats
) -> tuple[Floats, Floats]:
    """The likeliest weights, and each one's posterior spread given the others. A row counts `worth` times."""
    precision, chance = prior_spread**-2.0, special.expit(rows @ start)
    spread = (rows.power(2).T @ (worth * chance * (1 - chance)) + precision) ** -0.5

    def loss(scaled: Floats) -> tuple[float, Floats]:
        # In units of the spread, so that rare restaurants and common features converge alike.
        weights = scaled * spread
        odds, moved = rows @ weights, weights - prior_mean
        loss = worth @ (np.log1p(np.exp(odds.clip(max=50))) - is_taken * odds) + precision @ moved**2 / 2
        return float(loss), (rows.T @ (worth * (special.expit(odds) - is_taken)) + precision * moved) * spread

    options = {"maxiter": _MOST_STEPS, "gtol": 0.05}
    return optimize.minimize(loss, start / spread, jac=True, method="L-BFGS-B", options=options).x * spread, spread
