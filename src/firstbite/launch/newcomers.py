"""Decides each night which restaurants are explored, which are paused, and with what weights."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy  # Each of its parts loads on first use.

from firstbite.config import Experiment, Exploration
from firstbite.explore.arms import arm_hashes
from firstbite.explore.draw import slot_chances
from firstbite.explore.policy import floor_weights, merit_weights, slot_weights, views_owed
from firstbite.features.arrays import Array, numbers
from firstbite.models.content.score import RateGuess
from firstbite.store.formats import ArmPlan, City, ExperimentPlan, Newcomer, Newcomers

_USUAL_RATE, _USUAL_RATE_VIEWS = 0.02, 200  # Orders a top-position view, until the city has its own.
_BAD_SHARE = 0.25  # Of customers, or twice the city's share where that is more.
_SURE = 0.9


def is_clearly_bad(bad: Array, total: Array) -> Array:
    """Each starts from the city's share, worth five customers. So one bad order in three is not yet clear."""
    usual = (bad.sum() + 5) / (total.sum() + 50)
    limit = min(0.8, max(_BAD_SHARE, 2 * usual))
    return np.asarray(1 - scipy.special.betainc(5 * usual + bad, 5 * (1 - usual) + total - bad, limit) > _SURE)


def plan_city(
    city: City,
    served: date,
    experiments: Mapping[str, Experiment],
    rows: pa.Table,
    guess: RateGuess,
    daily_cards: Array | None,
) -> Newcomers:
    """The city's own weights, and each arm's. `rows` are those of sql/release/newcomers.sql, sorted.

    `daily_cards` is the cards that reach a screen at each of the first ten positions.
    """

    def weigh(plan: Exploration, experiment: str = "", arm: str = "") -> Newcomers:
        arm_rows = rows.filter((pc.field("experiment") == experiment) & (pc.field("arm") == arm))
        chances = slot_chances(city.exploring(plan).exploration_share(served), plan.first_slot)
        slots = None if daily_cards is None else float(daily_cards @ chances)
        return plan_exploration(plan, arm_rows.drop_columns(["experiment", "arm"]), guess, slots)

    def arms(name: str, experiment: Experiment) -> Iterator[ArmPlan]:
        for (label, arm), hashes in zip(experiment.arms.items(), arm_hashes(experiment).values(), strict=True):
            plan = city.exploration.changed(arm.exploration, label)
            yield ArmPlan(
                name=label,
                below=hashes.stop,
                ranking=arm.ranking,
                starter_lists=arm.starter_lists,
                exploration=plan,
                restaurants=weigh(plan, name, label).restaurants,
            )

    plans = [
        ExperimentPlan(
            name=name, first_day=experiment.first_day, last_day=experiment.last_day, arms=list(arms(name, experiment))
        )
        for name, experiment in experiments.items()
        if experiment.runs_in(city.name)
    ]
    return weigh(city.exploration).model_copy(update={"experiments": plans})


def plan_exploration(plan: Exploration, rows: pa.Table, guess: RateGuess, daily_slots: float | None) -> Newcomers:
    """`rows` are one bandit's, in the catalogue's order. `daily_slots` needs impressions."""
    counted = {name: numbers(rows, name) for name in rows.column_names[1:]}
    has_had_floor = (counted["views"] >= plan.floor_views) | (daily_slots is None)
    is_proven = has_had_floor & (counted["customers"] >= plan.graduation_customers)
    is_known = (counted["views"] >= plan.graduation_views) & (counted["age_days"] >= plan.floor_days)
    is_new = ~(is_proven | is_known) & (counted["age_days"] < plan.graduation_days)
    paused_for = np.select(
        [is_clearly_bad(counted["cancelled"], counted["tried"]), is_clearly_bad(counted["unhappy"], counted["raters"])],
        ["cancellations", "low ratings"],
        "",
    )
    pool = is_new & (paused_for == "")

    weight, floor, owed = np.zeros((3, len(rows)))
    if pool.any() and daily_slots is None:
        # With no views there is no rate to learn. Slots go to the promising that the fewest people have tried.
        weight[pool] = guess.ratio[pool] / (1 + counted["tried"][pool] / 5)
    elif pool.any() and daily_slots is not None:
        base_rate = (counted["conversions"].sum() + _USUAL_RATE * _USUAL_RATE_VIEWS) / (
            counted["attention"].sum() + _USUAL_RATE_VIEWS
        )
        merit = merit_weights(
            plan, counted["conversions"][pool], counted["attention"][pool], base_rate * guess.ratio[pool], guess.worth
        )
        owed[pool] = views_owed(plan, counted["views"][pool], counted["age_days"][pool])
        floor[pool] = floor_weights(owed[pool], daily_slots, counted["age_days"][pool] >= plan.floor_days)
        weight[pool] = slot_weights(merit, floor[pool])
    weight /= weight.sum() or 1

    ids = rows["restaurant_id"].to_pylist()
    return Newcomers(
        daily_slots=None if daily_slots is None else round(daily_slots),
        restaurants=[
            Newcomer(
                restaurant_id=ids[n],
                state="exploring" if pool[n] else "paused",
                paused_for=str(paused_for[n]) or None,
                weight=float(f"{weight[n]:.4g}"),
                floor_weight=float(f"{floor[n]:.4g}"),
                age_days=int(counted["age_days"][n]),
                views=round(counted["views"][n]),
                views_owed=round(owed[n]),
            )
            for n in np.flatnonzero(is_new)
        ],
    )
