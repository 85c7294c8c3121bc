"""Judges policies on the slots that chance filled, without showing them to anyone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from firstbite.engines import Engine
from firstbite.errors import RejectedError
from firstbite.experiments.estimators import Estimate, Judgement, Trial, estimate, gain, rate
from firstbite.experiments.policies import Offers, Scorer, read_policy
from firstbite.experiments.slots import audit_slots
from firstbite.features.arrays import Array

_PRIOR_SLOTS = 100  # In the reward model, the mean order rate is worth this many of a restaurant's own slots.
_BATCH_PAIRS = 2_000_000


@dataclass(frozen=True)
class Replay:
    logged: int
    slots: int  # Those that are settled, sound, and have a candidate for every policy.
    observed: Estimate
    policies: dict[str, Judgement]


def replay(
    engine: Engine, written: Iterable[str], source: str, cities: Iterable[str], first_day: date, last_day: date
) -> Replay:
    logged = _sound_slots(engine, source, [(city, first_day, last_day) for city in cities])
    policies = {policy: read_policy(policy, engine) for policy in written}
    engine.build("experiments/replay_events", "experiments/replay_counts")
    counts = engine.frame("SELECT * FROM replay_counts")
    parts = engine.map_groups(partial(_try_day, policies, counts), "SELECT * FROM replay_events", ["city", "day"])
    if not parts:
        raise RejectedError(f"None of the {logged:,} {source} slots has a result yet. Give a later --date.")
    tried = pd.concat(parts).sort_index()
    for policy in policies:
        if tried[policy, "weight"].isna().all():
            raise RejectedError(
                f"The policy {policy} would show no candidate of any slot. Check its restaurant ids, "
                "or that its store has releases from before the slots' days."
            )
    if (tried := tried.dropna()).empty:
        raise RejectedError("No slot has a candidate for every one of these policies. Judge them one at a time.")

    person, reward = pd.factorize(tried.index.get_level_values("person"))[0], tried.index.get_level_values("reward")
    trials = {
        policy: Trial(
            person, reward.to_numpy(float), **{name: column.to_numpy() for name, column in tried[policy].items()}
        )
        for policy in policies
    }
    judgements = {policy: estimate(trial, is_uniform=source == "random") for policy, trial in trials.items()}
    first, *others = policies
    for policy in others:
        if judgements[policy].is_enough and judgements[first].is_enough:
            judgements[policy] = replace(judgements[policy], gain=gain(trials[policy], trials[first]))
    return Replay(logged, len(tried), rate(person, trials[first].reward, np.ones(len(tried))), judgements)


def _sound_slots(engine: Engine, source: str, spans: list[tuple[str, date, date]]) -> int:
    audits = audit_slots(engine, source, spans)
    if not audits:
        has_propensities = engine.rows("SELECT count(propensity) AS n FROM impressions")[0]["n"]
        lack = f"no {source} slots in those cities and days" if has_propensities else "no propensities"
        raise RejectedError(
            f"The impression log has {lack}, so nothing says what else might have been shown. "
            "Serve feeds with exploration on, and log each item's source, propensity and candidates."
        )
    if problems := [f"{city}: {problem}" for city, audit in audits.items() for problem in audit.problems]:
        raise RejectedError("\n".join(["The log cannot be replayed.", *problems]))
    return sum(audit.slots for audit in audits.values())


def _try_day(policies: Mapping[str, Scorer], counts: pd.DataFrame, rows: pa.Table) -> pd.DataFrame:
    """A few numbers for each slot and policy. The candidates, which are most of the data, go no further."""
    slots = rows.to_pandas()
    batches = slots.groupby(slots.choices.cumsum() // _BATCH_PAIRS)
    tried = [_try(policies, counts, Offers(slots.city[0], slots.day[0], batch)) for _, batch in batches]
    return pd.concat(tried).set_axis(
        pd.MultiIndex.from_frame(slots[["person", "request_id", "restaurant_id", "reward"]])
    )


def _try(policies: Mapping[str, Scorer], counts: pd.DataFrame, offers: Offers) -> pd.DataFrame:
    slots, pairs = offers.slots, offers.pairs
    choices = slots.choices.to_numpy()
    starts = choices.cumsum() - choices
    is_logged = pairs.restaurant_id.to_numpy() == slots.restaurant_id.to_numpy().repeat(choices)
    guesses = _guesses(counts, pairs.restaurant_id, slots.fold.to_numpy().repeat(choices))
    guess = np.maximum.reduceat(guesses * is_logged, starts)
    columns: dict[tuple[str, str], Array] = {}
    for policy, score in policies.items():
        scores = score(offers)
        is_best = scores == np.fmax.reduceat(scores, starts).repeat(choices)
        ties = np.add.reduceat(is_best, starts, dtype=float)
        ties[ties == 0] = np.nan
        columns |= {
            (policy, "weight"): np.add.reduceat(is_best & is_logged, starts, dtype=float)
            / ties
            / slots.propensity.to_numpy(),
            (policy, "most_weight"): choices / ties,
            (policy, "guess"): guess,
            (policy, "direct"): np.add.reduceat(is_best * guesses, starts) / ties,
        }
    return pd.DataFrame(columns)


def _guesses(counts: pd.DataFrame, restaurants: pd.Series, folds: Array) -> Array:
    """The reward model: each restaurant's order rate, shrunk towards the mean.

    A fold is half of the people, and gets the other half's rates, so that no slot predicts its own reward.
    """
    guesses = np.zeros(len(restaurants))
    for fold in (False, True):
        other = counts[counts.fold != fold].set_index("restaurant_id")
        mean = other.orders.sum() / max(1, other.slots.sum())
        rates = (other.orders + _PRIOR_SLOTS * mean) / (other.slots + _PRIOR_SLOTS)
        guesses[folds == fold] = restaurants[folds == fold].map(rates).fillna(mean)
    return guesses
