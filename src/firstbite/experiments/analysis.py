"""Judges an A/B test. The unit is the user, since that is what chance assigned: one person's visits are alike."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from firstbite.config import Experiment
from firstbite.engines import Engine
from firstbite.errors import NotReadyError
from firstbite.experiments.declared import put_arms
from firstbite.experiments.slots import ALARM, TOLERATED
from firstbite.experiments.sums import sum_up
from firstbite.explore.arms import HASHES, arm_hashes
from firstbite.measure.intervals import interval

MIN_USERS = 30  # In each arm, for an interval.
DECIDING = "orders_per_user"  # One metric gives the verdict. The best of several would often be luck.
# Each is a total over a size, with the most that it can be.
METRICS = {
    DECIDING: ("orders", "one", math.inf),
    "share_who_ordered": ("has_ordered", "one", 1),
    "orders_per_visit": ("orders", "visits", math.inf),
    "visits_per_user": ("visits", "one", math.inf),
}


@dataclass(frozen=True)
class Comparison:
    """An arm against the control. `low` and `high` bound the difference, and are None with too few users."""

    arm: str
    group: str
    metric: str
    users: int
    control_users: int
    value: float
    control_value: float
    difference: float
    low: float | None
    high: float | None

    @property
    def is_up(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def is_down(self) -> bool:
        return self.high is not None and self.high < 0


@dataclass
class Analysis:
    experiment: str
    control: str
    users: dict[str, int]
    faults: list[str]  # With any of these the arms are not comparable, and there is no verdict.
    comparisons: list[Comparison]
    verdicts: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def analyse(engine: Engine, name: str, experiment: Experiment, cities: Iterable[str], day: date) -> Analysis:
    if day < experiment.first_day:
        raise NotReadyError(f"The experiment {name} starts on {experiment.first_day}. Give a later --date.")
    put_arms(engine, {name: experiment}, cities)
    engine.build("experiments/subjects")
    subjects = engine.frame("SELECT * FROM subjects ORDER BY arm, is_new, has_crossed, visits, orders")
    if subjects.empty:
        raise NotReadyError(
            f"No user's impression from {experiment.first_day} to {min(day, experiment.end)} names the experiment "
            f"{name} and an arm. Check --date and --city, and log the feed's `experiment` and `arm` with each card."
        )
    analysis = judge(name, experiment, subjects)
    if day < experiment.end:
        analysis.notes.append(
            "The test is still running. Decide on a day fixed beforehand: stopping at the first good look "
            "raises false alarms far above 5%."
        )
    return analysis


def judge(name: str, experiment: Experiment, subjects: pd.DataFrame) -> Analysis:
    """`subjects` are the rows of sql/experiments/subjects.sql."""
    control, *others = experiment.arms
    caps = {column: _cap(subjects[column], subjects.users) for column in ("orders", "visits")}
    heavy = subjects.users[(subjects.orders > caps["orders"]) | (subjects.visits > caps["visits"])].sum()
    capped = subjects.assign(
        one=1, has_ordered=subjects.orders.clip(upper=1), **{key: subjects[key].clip(upper=caps[key]) for key in caps}
    )
    groups = {"all": capped, "new": capped[capped.is_new], "returning": capped[~capped.is_new]}
    # With several arms each interval is widened, so that together they still raise one false alarm in twenty.
    widening = ndtri(1 - 0.025 / len(others)) / ndtri(0.975)
    analysis = Analysis(
        experiment=name,
        control=control,
        users=_users(experiment, subjects),
        faults=list(_faults(experiment, groups)),
        comparisons=[
            comparison
            for arm in others
            for group, rows in groups.items()
            for comparison in _compare(arm, group, rows[rows.arm == arm], rows[rows.arm == control], widening)
        ],
    )
    if heavy:
        limits = f"{caps['orders']:,} orders and {caps['visits']:,} visits"
        analysis.notes.append(f"{heavy:,} account(s) did far more than the others, and count for at most {limits}.")
    for arm in () if analysis.faults else others:
        by_group = {
            comparison.group: comparison
            for comparison in analysis.comparisons
            if (comparison.arm, comparison.metric) == (arm, DECIDING)
        }
        analysis.verdicts[arm] = _verdict(by_group.get("all"))
        analysis.flags += _harm_to_new_users(
            arm, [comparison for comparison in analysis.comparisons if comparison.arm == arm]
        )
    return analysis


def _cap(values: pd.Series, users: pd.Series) -> int:
    """Well above any keen customer, and the same for every arm, so that one wild account cannot decide a test."""
    order = np.argsort(values.to_numpy(), kind="stable")
    keen = np.searchsorted(users.to_numpy()[order].cumsum(), max(1, int(0.99 * users.sum())))
    return max(10, 3 * int(values.to_numpy()[order[keen]]))


def _users(experiment: Experiment, rows: pd.DataFrame) -> dict[str, int]:
    return {arm: int(rows.users[rows.arm == arm].sum()) for arm in experiment.arms}


def _faults(experiment: Experiment, groups: dict[str, pd.DataFrame]) -> Iterator[str]:
    everyone = groups["all"]
    total = everyone.users.sum()
    if unknown := sorted(set(everyone.arm) - set(experiment.arms)):
        yield f"The log has arms that the settings do not: {', '.join(unknown[:5])}. Declare the test as it was run."
    if (crossed := everyone.users[everyone.has_crossed].sum()) > TOLERATED * total:
        yield (
            f"{crossed:,} of {total:,} users were in more than one arm. "
            "Start again under a new name, and leave its arms and weights alone."
        )
    planned = np.array([len(hashes) / HASHES for hashes in arm_hashes(experiment).values()])
    for group, rows in groups.items():
        seen = np.array(list(_users(experiment, rows).values()))
        due = planned * seen.sum()
        if due.min() >= 5 and (chance := chdtrc(len(due) - 1, ((seen - due) ** 2 / due).sum())) < ALARM:
            split = ", ".join(
                f"{arm} has {n:,} ({n / seen.sum():.1%}, planned {share:.1%})"
                for arm, n, share in zip(experiment.arms, seen, planned, strict=True)
            )
            yield (
                f"The split of {group} users is mismatched (p = {chance:.1g}): {split}. "
                "Look for an arm whose feeds fail or go unlogged."
            )
            return


def _compare(
    arm: str, group: str, treated: pd.DataFrame, control: pd.DataFrame, widening: float
) -> Iterator[Comparison]:
    if treated.empty or control.empty:
        return
    users, control_users = int(treated.users.sum()), int(control.users.sum())
    for metric in METRICS:
        (value, below, above), (base, base_below, base_above) = _measure(treated, metric), _measure(control, metric)
        low = high = None
        if min(users, control_users) >= MIN_USERS:
            # Newcombe's way to join two lopsided intervals. It holds up where orders are rare.
            low = value - base - widening * math.hypot(below, base_above)
            high = value - base + widening * math.hypot(above, base_below)
        yield Comparison(arm, group, metric, users, control_users, value, base, value - base, low, high)


def _measure(rows: pd.DataFrame, metric: str) -> tuple[float, float, float]:
    """The value, and how far its interval reaches below and above it."""
    total, size, highest = METRICS[metric]
    sums = sum_up(rows[total].to_numpy(), rows[size].to_numpy(), rows.users.to_numpy())
    value, (low, high) = sums.total / sums.size, interval(sums, highest, counts_events=False)
    return value, value - low, high - value


def _verdict(deciding: Comparison | None) -> str:
    if deciding is None or deciding.low is None:
        return "too few users"
    return "better" if deciding.is_up else "worse" if deciding.is_down else "no clear difference"


def _harm_to_new_users(arm: str, comparisons: list[Comparison]) -> list[str]:
    of_orders = [comparison for comparison in comparisons if comparison.metric in (DECIDING, "share_who_ordered")]
    if not any(comparison.is_down for comparison in of_orders if comparison.group == "new"):
        return []
    if any(comparison.is_up for comparison in of_orders if comparison.group == "returning"):
        return [f"{arm} helps returning users, but hurts new ones. The figure for all users hides that."]
    return [f"{arm} hurts new users."]
