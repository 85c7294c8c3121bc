"""Profiles whether each city's vegetarians can still be known: `users` must be whole, and must join the logs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from firstbite.engines import Engine
from firstbite.gates.queries import fetch_query
from firstbite.store.formats import Totals

_ENOUGH = 20  # People. Fewer say nothing about a share.


def profile_users(engine: Engine) -> pd.DataFrame:
    """Returns a row for each city, with how well its logs agree with `users`."""
    counts = fetch_query(engine, "user_joins").to_pandas().set_index("city").astype(float).fillna(0)
    known, usual = counts.known / counts.customers, counts.past_known / counts.past_customers
    # A campaign lowers the share of known customers, and a quiet day their number. Lost ids lower both.
    expected = np.fmin(usual * counts.customers, counts.past_known / counts.past_days)
    veg, other = counts.vegetarians_lean / counts.vegetarians, counts.others_lean / (counts.others + 2)
    noise = np.sqrt(0.6 / counts.vegetarians + 0.6 / (counts.others + 2))  # A person's lean varies by about 0.6.
    shares = {
        "respelled_share": counts.respelled / (counts.respelled + counts.joined),
        "known_share": known,
        "usual_known_share": usual,
        "known_kept": (counts.known + 5) / (expected + 5),
        "meat_excess": (veg - other - 3 * noise).where(veg > 0.2),
    }
    return counts[["respelled", "vegetarians"]].assign(**shares).round(3).reset_index()


def profile_coverage(staged: Totals, live: Totals | None, signs: Mapping[str, Any] | None) -> dict[str, Any]:
    """Measures whether enough customers are in `users`. `signs` is the city's row of sql/gates/coverage.sql."""
    customers, known = staged.customers or 0, staged.known_customers or 0
    if not signs or customers < _ENOUGH or (live and live.customers is None):
        return {}
    if live and live.customers and live.customers >= _ENOUGH:
        expected = (live.known_customers or 0) * min(1, customers / live.customers)
    else:  # `users` may hold only the few who declared something, so only a join that all but fails is judged.
        is_meant_to_join = staged.vegetarians and max(signs["known_elsewhere"], signs["idle_users"]) >= 0.5
        expected = customers if is_meant_to_join and known < customers / 20 else 0
    return {"customers": customers, "known_customers": known, "known_kept": round((known + 5) / (expected + 5), 3)}
