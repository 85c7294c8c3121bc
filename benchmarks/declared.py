"""Simulated launches in which people respond to discounts: with no feature declared, with the discount, and with noise.

Usage: python benchmarks/declared.py FOLDER fixed|daily [DAYS] [SCALE] [SEED]
"""

import sys
from pathlib import Path

import firstbite
from firstbite.config import Settings
from firstbite.simulate.launch import simulate_launch
from firstbite.simulate.outcome import Run
from firstbite.simulate.story import LAUNCH_TOWN
from firstbite.simulate.world import DISCOUNT_PULL


def main(folder, discounts, days=15, scale=0.5, seed=1):
    run = Run(policy="firstbite", seed=seed, days=days, scale=scale, discounts=discounts)
    print(f"Simulated. Each prior is 0. The true weight of the discount is {DISCOUNT_PULL}, and of the noise 0.\n")
    print("| declared | orders per 100 visits | in the last week | learned weight |\n| --- | --- | --- | --- |")
    for name in "nothing", "discount", "noise":
        settings = Settings.model_validate({} if name == "nothing" else {"features": {name: {"prior": 0}}})
        daily = simulate_launch(run, Path(folder, name), settings).daily_orders
        rates = [100 * sum(day.hits for day in part) / sum(day.count for day in part) for part in (daily, daily[-7:])]
        ranker = firstbite.Client(Path(folder, name, "store")).release(LAUNCH_TOWN.name).model.model.ranker
        weight = ranker.weights(LAUNCH_TOWN.name).get(f"features.{name}", 0)
        print(f"| {name} | {rates[0]:.1f} | {rates[1]:.1f} | {weight:.3g} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
