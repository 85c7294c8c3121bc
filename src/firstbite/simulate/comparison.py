"""Sets the policies side by side, over the seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from firstbite.simulate.outcome import Outcome

POLICIES = {
    "old": "old feed",
    "plain": "plain recipe",
    "rival": "nightly rival",
    "firstbite": "firstbite",
    "oracle": "oracle",
}
_RATES = {
    "orders_per_visit": "orders per 100 visits",
    "first_order_rate": "first order in 7 days, %",
    "left": "left after one feed, %",
    "coverage": "200 views in 14 days, %",
    "coverage_in_budget": "the same where the budget allows, %",
}


def compare(outcomes: Sequence[Outcome]) -> str:
    """A Markdown table, and firstbite's lead over the plain recipe and the rival where they ran too."""
    percent = pd.DataFrame(
        {
            (outcome.run.policy, outcome.run.seed): {
                name: 100 * rate.hits / rate.count if rate.count else np.nan for name, rate in outcome.rates.items()
            }
            for outcome in outcomes
        }
    ).T
    ran = {policy: percent.loc[policy] for policy in POLICIES if policy in percent.index}
    rows = [["simulated", *(POLICIES[policy] for policy in ran)], ["---"] * (len(ran) + 1)]
    rows += [[title, *(_estimate(by_rate[name]) for by_rate in ran.values())] for name, title in _RATES.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths, strict=False))} |" for row in rows]

    if {"plain", "firstbite"} <= set(ran):
        lead = ran["firstbite"] - ran["plain"]
        lines += [
            "",
            f"firstbite's first-order rate less the plain recipe's: {_estimate(lead.first_order_rate)} points.",
        ]
        if "oracle" in ran:
            closed = 100 * lead.orders_per_visit / (ran["oracle"] - ran["plain"]).orders_per_visit
            lines.append(f"Of the gap in orders from the plain recipe to the oracle, it closes {_estimate(closed)}%.")
    if {"rival", "firstbite"} <= set(ran):
        ratio = 100 * ran["firstbite"].orders_per_visit / ran["rival"].orders_per_visit.where(lambda rate: rate > 0)
        lines += ["", f"firstbite's orders per visit are {_estimate(ratio)}% of the nightly rival's."]
    if (seeds := len({outcome.run.seed for outcome in outcomes})) > 1:
        lines += ["", f"Means of {seeds} seeds, with 95% intervals."]
    return "\n".join(lines)


def _estimate(by_seed: pd.Series) -> str:
    known = by_seed.dropna()
    if len(known) < 2:
        return f"{known.mean():.1f}" if len(known) else "n/a"
    return f"{known.mean():.1f} ± {stats.t.ppf(0.975, len(known) - 1) * known.sem():.1f}"
