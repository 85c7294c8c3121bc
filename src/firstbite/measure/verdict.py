"""Says in words whether the ranker beat the simple rules on held-out orders."""

from collections.abc import Iterator

import pandas as pd

from firstbite.learn.promotion import ndcg
from firstbite.measure.holdout import OURS
from firstbite.measure.ranking import GROUPINGS, mean_and_error, rankings

_FEWEST_CUSTOMERS = 30
_VERDICTS = {
    "worse": "firstbite ranks worse than a simple rule in {}. Do not rely on it there until you know why: run "
    "`firstbite check`, and compare again with more days of orders.",
    "better": "firstbite ranks better than every simple rule in {}.",
    "level": "firstbite is level with the best simple rule in {}: the gap could be chance. More orders would tell.",
    "unknown": "Too few customers ordered in {} to tell. Hold out more days with --days.",
}


def verdicts(orders: pd.DataFrame) -> Iterator[str]:
    """Yields a line for each city, and then the verdict."""
    cities: dict[str, list[str]] = {result: [] for result in _VERDICTS}
    for city, held_out in orders.groupby("city"):
        result, rule, ours, theirs = _against_best_rule(held_out)
        cities[result].append(city)
        weak = [
            group
            for grouping in GROUPINGS
            for group, members in held_out.groupby(grouping)
            if result != "worse" and _against_best_rule(members)[0] == "worse"
        ]
        line = f"{city}: NDCG@10 is {ours:.3f}, against {theirs:.3f} for the best simple rule, “{rule}”."
        yield f"{line} A simple rule does better for {' and for '.join(weak)}." if weak else line
    yield "Verdict: " + " ".join(
        _VERDICTS[result].format(", ".join(names)) for result, names in cities.items() if names
    )


def _against_best_rule(orders: pd.DataFrame) -> tuple[str, str, float, float]:
    """Both rankings are judged on the same orders, so the error is that of the difference on each."""
    gains = {name: ndcg(orders[name].to_numpy()) for name in rankings(orders)}
    means = {name: mean_and_error(values, orders)[0] for name, values in gains.items()}
    rule = max((name for name in gains if name != OURS), key=means.__getitem__)
    lead, error = mean_and_error(gains[OURS] - gains[rule], orders)
    result = "level" if abs(lead) <= 1.96 * error else "better" if lead > 0 else "worse"
    return result if orders.customer.nunique() >= _FEWEST_CUSTOMERS else "unknown", rule, means[OURS], means[rule]
