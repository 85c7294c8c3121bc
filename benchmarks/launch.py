"""Launches the simulated city under each feed and several seeds, prints the tables and draws the plot.

    uv run python benchmarks/launch.py FOLDER [DAYS [SEEDS]]

It skips each run whose outcome is in FOLDER already, so it can be stopped and resumed. Use a new folder for new code.
DAYS defaults to the full six weeks, and SEEDS to five. They count from 1, so work on the product with others.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from firstbite.config import Settings
from firstbite.simulate.comparison import POLICIES, compare
from firstbite.simulate.launch import OUTCOME_FILE, simulate_launch
from firstbite.simulate.outcome import FULL_DAYS, Outcome, Run

PLOT = Path(__file__).parents[1] / "docs" / "images" / "simulated-launch.png"
COLOURS = {"old": "#777777", "plain": "#e69f00", "rival": "#cc79a7", "firstbite": "#0072b2", "oracle": "#009e73"}


def outcome(run: Run, folder: Path) -> Outcome:
    if (saved := folder / OUTCOME_FILE).exists():
        return Outcome.model_validate_json(saved.read_bytes())
    return simulate_launch(run, folder, Settings())


def plot(outcomes: list[Outcome]) -> Figure:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes, days = figure.subplots(), np.arange(outcomes[0].run.days) + 1
    for policy, label in POLICIES.items():
        own = [one.daily_orders for one in outcomes if one.run.policy == policy]
        rates = np.array([[100 * day.hits / day.count for day in daily] for daily in own])
        axes.fill_between(days, rates.min(0), rates.max(0), color=COLOURS[policy], alpha=0.12, linewidth=0)
        axes.plot(days, rates.mean(0), color=COLOURS[policy], label=label)
    figure.legend(loc="outside right center", frameon=False, reverse=True)
    axes.set(xlabel="day of the launch", ylabel="orders per 100 visits", xlim=(1, days[-1]), ylim=0)
    axes.set(xticks=[1, *days[6::7]], title=f"Simulated launch: mean and range of {len(own)} seeds")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    days = int(sys.argv[2]) if sys.argv[2:] else FULL_DAYS
    seeds = range(1, 1 + (int(sys.argv[3]) if sys.argv[3:] else 5))
    runs = [Run(policy=policy, seed=seed, days=days) for seed in seeds for policy in POLICIES]
    outcomes = [outcome(run, Path(sys.argv[1], f"{days}-days", str(run))) for run in runs]
    for seed in seeds:
        print(f"Seed {seed}", compare([one for one in outcomes if one.run.seed == seed]), sep="\n\n", end="\n\n")
    print(compare(outcomes))
    plot(outcomes).savefig(PLOT, dpi=110)
