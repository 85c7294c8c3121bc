"""On simulated logs whose truth is known: how often 95% intervals cover it, and how often an A/A test cries wolf.

    uv run python benchmarks/false_alarms.py [RUNS] [INPUT DATE]
    uv run python benchmarks/false_alarms.py gates [NIGHTS]

Each run draws a new log, and gives it as clean tables to the SQL and the statistics behind `firstbite replay` and
`firstbite experiment`. With INPUT, such as a simulated launch's, A/A tests are also run on that log, by splitting its
users under many names.

`gates` counts how often the real pipeline blocks a sound night, in simulated cities and launches of three sizes.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from firstbite import progress
from firstbite.cli.inputs import open_input
from firstbite.config import Experiment, Settings
from firstbite.engines import Engine
from firstbite.engines.duck import DuckEngine
from firstbite.errors import RejectedError
from firstbite.experiments.analysis import Analysis, analyse
from firstbite.experiments.replay import replay
from firstbite.explore.arms import HASHES, user_hash
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.dry_run import dry_run
from firstbite.pipeline.outputs import Promotion, Published
from firstbite.pipeline.run import Run
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS, TIMEZONE
from firstbite.store.folder import Folder

Outcomes = Iterator[tuple[str, bool]]

DAY, NOON = date(2027, 3, 20), datetime(2027, 3, 20, 12)
TEST = Experiment.model_validate({"first_day": date(2000, 1, 1), "arms": {"a": {}, "b": {}}})
RATES = np.array([0.06, 0.04, 0.03, 0.03, 0.02, 0.02, 0.01, 0.01, 0.005, 0.005])
# Half the slots are in a keen district with four candidates, which plain matching would count too often.
CHOICES, KEENNESS = np.array([4, 10]), np.array([1.5, 0.5])
TRUTHS = {
    "uniform": np.mean([keen * RATES[:count].mean() for count, keen in zip(CHOICES, KEENNESS, strict=True)]),
    "restaurant:r0": RATES[0],
}


def put(engine: Engine, name: str, **columns: object) -> None:
    engine.register(name, pa.Table.from_pandas(pd.DataFrame(columns)))


def replay_run(engine: Engine, seed: int, source: str, slots: int) -> Outcomes:
    """People come back about four times, and some are far likelier to order than others."""
    random = np.random.default_rng(seed)
    user, district = random.integers(slots // 4, size=slots), random.integers(2, size=slots)
    appetite = random.gamma(1, size=slots // 4)[user]
    liking = np.zeros(10) if source == "random" else np.linspace(0, 2, 10)  # The log leans to the worst.
    chances = softmax(np.where(np.arange(10) < CHOICES[district, None], liking, -np.inf), axis=1)
    shown = (random.random((slots, 1)) > chances.cumsum(1)[:, :-1]).sum(1)
    ordered = random.random(slots) < RATES[shown] * KEENNESS[district] * appetite
    ids = np.array([f"r{n}" for n in range(10)])
    card = {"request_id": np.arange(slots).astype(str), "restaurant_id": ids[shown]}
    put(
        engine,
        "impressions",
        **card,
        weight=1.0,
        outcome=np.where(ordered, "ordered", "missed"),
        city="C",
        day=DAY,
        local_at=NOON,
        meal="lunch",
        area="A",
        lat=0.0,
        lon=0.0,
        user_id=user.astype(str),
        source=source,
        propensity=chances[np.arange(slots), shown],
        candidates=np.array([",".join(ids[:count]) for count in CHOICES])[district],
    )
    try:
        policies = replay(engine, TRUTHS, source, ["C"], DAY, DAY).policies
    except RejectedError:
        yield "a sound log is refused", True
        return
    yield "a sound log is refused", False
    for policy, one in policies.items():
        for method, found in one.estimates.items() if one.is_enough else ():
            yield f"{policy}, {method} covers", found.low <= TRUTHS[policy] <= found.high
        if one.gain:
            yield "the gain covers", one.gain.low <= TRUTHS[policy] - TRUTHS["uniform"] <= one.gain.high


def arms_of(name: str, users: list[str]) -> np.ndarray:
    return np.array(["a" if user_hash(name, user) < HASHES // 2 else "b" for user in users])


def alarms(analysis: Analysis) -> Outcomes:
    yield "the split is called mismatched", bool(analysis.faults)
    yield "the verdict is better or worse", analysis.verdicts.get("b") in ("better", "worse")
    yield "new users are flagged as hurt", bool(analysis.flags)


def test_run(engine: Engine, seed: int, users: int, lift: float) -> Outcomes:
    """Visits are skewed, and a person's visits share one appetite. Arm b multiplies the chance of an order."""
    random, name, ids = np.random.default_rng(seed), f"test{seed}", np.arange(users).astype(str)
    arm, is_new = arms_of(name, ids.tolist()), random.random(users) < 0.4
    rate = random.beta(0.5, 4.5, users) / 2 * np.where(is_new, 0.6, 1) * np.where(arm == "b", 1 + lift, 1)
    visitor = np.repeat(np.arange(users), random.geometric(1 / 4, users))
    buyers, regulars = visitor[random.random(len(visitor)) < rate[visitor]], np.flatnonzero(~is_new)
    feed = {"user_id": ids[visitor], "request_id": np.arange(len(visitor)).astype(str), "arm": arm[visitor]}
    put(engine, "impressions", **feed, city="C", day=DAY, shown_at=NOON, experiment=name)
    times = np.repeat(np.array([NOON, NOON - timedelta(hours=1)], "datetime64[us]"), [len(buyers), len(regulars)])
    put(engine, "orders", user_id=ids[np.r_[buyers, regulars]], ordered_at=times, city="C", day=DAY, status="delivered")
    analysis = analyse(engine, name, TEST, ["C"], DAY)
    if not lift:
        yield from alarms(analysis)
    per_visit = {"new": 0.03, "returning": 0.05, "all": 0.4 * 0.03 + 0.6 * 0.05}
    for one in analysis.comparisons:
        truth = {"orders_per_user": 4, "orders_per_visit": 1, "visits_per_user": 0}.get(one.metric)
        if truth is not None:
            yield f"{one.metric} of {one.group} covers", one.low <= truth * per_visit[one.group] * lift <= one.high


def relabelled_run(engine: Engine, seed: int, users: list[str], cities: list[str], day: date) -> Outcomes:
    name = f"test{seed}"
    put(engine, "labels", user_id=users, experiment=name, arm=arms_of(name, users))
    engine.view("impressions", "SELECT * FROM visits INNER JOIN labels USING (user_id)")
    yield from alarms(analyse(engine, name, TEST, cities, day))


def shares(run: Callable[[int], Outcomes], runs: int) -> dict[str, float]:
    found = defaultdict(list)
    for seed in range(runs):
        for name, happened in run(seed):
            found[name].append(happened)
    return {name: float(np.mean(outcomes)) for name, outcomes in found.items()}


def report(title: str, run: Callable[[int], Outcomes], runs: int) -> None:
    print(f"{title} ({runs:,} simulated runs)")
    for name, share in shares(run, runs).items():
        print(f"  {name:44}{share:.1%}", flush=True)


def main(runs: int = 1000, folder: str | None = None, day: date = DAY) -> None:
    with DuckEngine(DAY, Settings()) as engine:
        for source, slots in ("random", 4000), ("explore", 8000):
            report(f"Replay of {slots:,} {source} slots", partial(replay_run, engine, source=source, slots=slots), runs)
        for title, users, lift in ("A/A", 600, 0), ("A/A", 5000, 0), ("A/B with a lift of 20%", 5000, 0.2):
            report(f"{title}, {users:,} users", partial(test_run, engine, users=users, lift=lift), runs)
    if folder:
        files, settings = open_input(folder, None)
        with dry_run(files, day, settings, RunOptions(is_check=True)) as run:
            engine, cities = run.context.engine, list(run.clean.cities)
            recent = "FROM impressions WHERE position = 1 AND day > $day - 14"
            engine.table("visits", f"SELECT city, day, user_id, request_id, shown_at {recent}")
            users = [row["user_id"] for row in engine.rows("SELECT DISTINCT user_id FROM visits WHERE user_id <> ''")]
            run = partial(relabelled_run, engine, users=users, cities=cities, day=day)
            report(f"A/A on the last two weeks of {folder}, {len(users):,} users", run, runs)


def churn(tables: dict[str, pd.DataFrame], day: date, random: np.random.Generator) -> None:
    """A day's edits: a few restaurants close or change their listing, and a few users leave or change diet."""
    restaurants, users, orders = tables["restaurants"], tables["users"], tables["orders"]
    for column, value in ("opening_hours", "12:00-22:00"), ("delivery_km", 4), ("diet", "mixed"):
        restaurants.loc[random.random(len(restaurants)) < 0.005, column] = value
    closing = (random.random(len(restaurants)) < 0.005) & restaurants.closed_at.isna()
    restaurants.loc[closing, "closed_at"] = str(day)
    is_later = orders.ordered_at >= pd.Timestamp(day, tz=TIMEZONE)
    tables["orders"] = orders[~(is_later & orders.restaurant_id.isin(restaurants.restaurant_id[closing]))]
    users.loc[random.random(len(users)) < 0.003, "diet"] = "non_veg"
    tables["users"] = users[random.random(len(users)) > 0.003]


def gate_alarms(nights: int = 12) -> None:
    """Nights follow one another in one store, from the launches' eve. Every third is also run as a store's first."""
    towns = [
        replace(town, name=f"{kind}{n}", people=town.people // shrink, restaurants=town.restaurants // fewer)
        for kind, town in (("O", OLDER_TOWNS[0]), ("L", NEW_TOWN))
        for n, (shrink, fewer) in enumerate([(2, 1), (8, 3), (8, 3), (30, 6), (30, 6)])
    ]
    days = [LAUNCH + timedelta(n - 1) for n in range(nights)]
    tables, random = simulate_tables(towns, LAUNCH - timedelta(21), days[-1]), np.random.default_rng(0)
    tables["restaurants"]["closed_at"] = None
    settings, counts, checks = Settings(), defaultdict(Counter), []
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "input")).mkdir()
        for n, day in enumerate(days):
            churn(tables, day, random)
            write_tables(tables | {"users": tables["users"].query(f"signed_up_at <= '{day}'")}, source)
            for store in ["store", *[f"first{n}"] * (n % 3 == 2)]:
                places = Folder(source), Folder(Path(scratch, store))
                with progress.console.capture(), open_context(*places, day, settings, RunOptions()) as context:
                    Run(context, given=[Promotion()]).get(Published)
                for city, outcome in context.record.cities.items():
                    kind = "launch" if city[0] == "L" else "older city"
                    kind += ", later night" if store == "store" and n else ", first night"
                    has_burst = any("burst" in warning for warning in outcome.warnings)
                    counts[kind].update(nights=1, blocked=bool(outcome.blocking), bursts=has_burst)
                    checks.extend(f"{city} {day} {failure.check}" for failure in outcome.blocking)
    for kind, count in sorted(counts.items()):
        print(f"{kind:26}{count['blocked']} of {count['nights']} blocked, {count['bursts']} with a burst reported")
    print(*checks, sep="\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["gates"]:
        gate_alarms(*map(int, sys.argv[2:]))
    else:
        main(*(kind(text) for kind, text in zip((int, str, date.fromisoformat), sys.argv[1:], strict=False)))
