"""Runs the product's own exploration policy and draw on made-up restaurants whose true order rates are known.

    uv run python benchmarks/bandits.py [RUNS]

The policy is "thompson" unless another is named. The default, "posterior", needs a request, so launch.py measures it.
"""

import sys
from dataclasses import dataclass

import numpy as np

from firstbite.config import Exploration
from firstbite.explore.draw import pick, roll
from firstbite.explore.policy import chances_of_being_best, floor_weights, merit_weights, slot_weights, views_owed
from firstbite.features.arrays import Array

TWENTY = np.array([0.02] * 8 + [0.04] * 8 + [0.08] * 4)


@dataclass(frozen=True)
class World:
    rates: Array
    guess: Array
    slots: int  # In each batch. Counts are updated between batches, as they are each night.
    batches: int


def play(world: World, plan: Exploration, seed: int, *, draws_each_slot: bool = False) -> tuple[Array, Array]:
    """Each restaurant's orders and views. A multinomial stands in for the client's draw unless asked otherwise."""
    random, (orders, views) = np.random.default_rng(seed), np.zeros((2, len(world.rates)))
    for day in range(world.batches):
        merit = merit_weights(plan, orders, views, world.guess, prior_orders=2)
        owed = views_owed(plan, views, np.full(len(views), day))
        weights = slot_weights(merit, floor_weights(owed, world.slots, day >= plan.floor_days))
        if draws_each_slot:
            picks = [pick(weights, 1, roll(f"{seed}-{day}-{slot}", None))[0][0] for slot in range(world.slots)]
            shown = np.bincount(picks, minlength=len(views))
        else:
            shown = random.multinomial(world.slots, weights / weights.sum())
        views += shown
        orders += random.binomial(shown, world.rates)
    return orders, views


def plan(**settings: object) -> Exploration:
    recipe = {"policy": "thompson", "floor_views": 0, "sharpness": 1, "prior_views": 25}
    return Exploration.model_validate(recipe | settings)


def article(runs: int) -> None:
    three = World(np.array([0.08, 0.04, 0.01]), np.full(3, 0.04), 5, 600)
    wins = sum(play(three, plan(policy="flat"), seed)[1][0] > 1500 for seed in range(200))
    print(f"Flat prior, 3,000 slots: the best gets over half the views in {wins} of 200 runs")
    flat = chances_of_being_best(np.array([1, 21.0]), np.array([1, 381.0]))[0]
    informed = chances_of_being_best(np.array([1, 21.0]), np.array([24, 404.0]))[0]
    print(f"A newcomer against 20 orders in 400 views wins {flat:.3f} on a flat prior, {informed:.3f} on 4% worth 25")
    long = World(np.array([0.08, 0.04, 0.005]), np.full(3, 0.04), 20, 1000)
    for policy in ("epsilon_greedy", "flat"):
        worst = np.mean([play(long, plan(policy=policy), seed)[1][2] for seed in range(50)])
        print(f"20,000 views, {policy}: the worst gets {worst:.0f}")

    print("\n| twenty restaurants, 2,000 slots | orders | under 20 views |\n| --- | --- | --- |")
    policies = {
        "uniform": plan(policy="epsilon_greedy", epsilon=1),
        "flat prior": plan(policy="flat"),
        "4% worth 25 views": plan(),
        "sharpness 4": plan(sharpness=4),
        "sharpness 16": plan(sharpness=16),
        "sharpness 16, a 24-view floor": plan(sharpness=16, floor_views=24, floor_days=6),
    }
    for name, policy in policies.items():
        played = [
            play(World(TWENTY, np.full(20, 0.04), 200, 10), policy, seed, draws_each_slot=True) for seed in range(runs)
        ]
        orders, starved = np.array([(orders.sum(), (views < 20).sum()) for orders, views in played]).T
        print(f"| {name} | {orders.mean():.1f} ± {orders.std() / runs**0.5:.1f} | {starved.mean():.2f} |")


def other_worlds(runs: int) -> None:
    """Four weeks at 600 slots a day, with the default floor of 200 views in 14 days."""
    random = np.random.default_rng(0)
    spread = 0.03 * random.lognormal(0, 0.6, 60)
    worlds = {
        "one guess for all": World(TWENTY, np.full(20, 0.04), 600, 28),
        "a fair guess": World(TWENTY, TWENTY * random.lognormal(0, 0.5, 20), 600, 28),
        "a guess the wrong way round": World(TWENTY, TWENTY[::-1], 600, 28),
        "rates ten times lower": World(TWENTY / 10, np.full(20, 0.004), 600, 28),
        "sixty restaurants": World(spread, np.full(60, 0.035), 600, 28),
    }
    policies = {f"sharpness {n}": Exploration(policy="thompson", sharpness=n) for n in (1, 2, 4, 8, 16)}
    policies |= {"sharpness 4, no floor": Exploration(policy="thompson", floor_views=0), "the article's recipe": plan()}
    print(f"\n| orders (reached 200 views in 14 days) | {' | '.join(worlds)} |\n|{' --- |' * (len(worlds) + 1)}")
    for name, policy in policies.items():
        cells = []
        for world in worlds.values():
            fortnight = World(world.rates, world.guess, world.slots, 14)
            orders = np.mean([play(world, policy, seed)[1] @ world.rates for seed in range(runs)])
            covered = np.mean([play(fortnight, policy, seed)[1] >= 200 for seed in range(runs)])
            cells.append(f"{orders:.0f} ({covered:.0%})")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    total = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    article(total)
    other_worlds(total // 50)
