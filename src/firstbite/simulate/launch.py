"""One simulated launch under one policy, from the eve to the last night."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from firstbite import progress
from firstbite.config import Settings
from firstbite.errors import UsageError
from firstbite.simulate.loop import ClosedLoop, Policy
from firstbite.simulate.outcome import FULL_DAYS, Outcome, Run, measure
from firstbite.simulate.rival import Rival
from firstbite.simulate.service import Service
from firstbite.simulate.story import LAUNCH, LAUNCH_TOWN, OLDER_TOWNS
from firstbite.simulate.visits import Logs
from firstbite.simulate.world import World
from firstbite.simulate.yardsticks import OldFeed, Oracle
from firstbite.store.folder import Folder
from firstbite.store.simulated import is_simulated, mark_simulated

# Order shares, a fixed blend, and Thompson sampling from a guess worth 25 views.
PLAIN_RECIPE = Settings.model_validate(
    {
        "popularity": {"half_life_days": 1e5, "prior_orders": 0.001, "user_cap": 1e5, "user_restaurant_cap": 1e5},
        "models": {"ranker": False, "blend": True, "blend_k": 5},
        "exploration": {"policy": "thompson", "sharpness": 1, "prior_views": 25, "floor_views": 0},
    }
)
OUTCOME_FILE = "outcome.json"
_OLDER_DAYS, _OLDER_SCALE = 28, 0.3


def make_world(run: Run) -> World:
    """A shorter run is the start of the six-week launch, and no other world."""
    town = replace(LAUNCH_TOWN, people=round(LAUNCH_TOWN.people * run.scale), discounts=run.discounts)
    return World(town, LAUNCH - timedelta(_OLDER_DAYS), LAUNCH + timedelta(max(run.days, FULL_DAYS) - 1), 1, run.seed)


def simulate_launch(run: Run, folder: Path, settings: Settings) -> Outcome:
    """Replaces the last run's input, store and outcome in the folder. `settings` are the `firstbite` policy's."""
    claim(folder)
    (folder / OUTCOME_FILE).unlink(missing_ok=True)
    for made in ("input", "store"):
        shutil.rmtree(folder / made, ignore_errors=True)
    world = make_world(run)
    with progress.step(f"{run}: the older cities, and the eve of the launch"):
        loop = ClosedLoop(world, _policy(run, world, folder, settings))
    outcome = measure(run, world, list(_live(run, loop)), loop.has_left)
    Folder(folder).write(OUTCOME_FILE, outcome.model_dump_json(indent=2).encode())
    return outcome


def claim(folder: Path) -> None:
    """Only a folder that an earlier simulation made is written over."""
    if not is_simulated(Folder(folder)) and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty, and is not an earlier demo or simulation. Name a new folder.")
    mark_simulated(Folder(folder))


def _policy(run: Run, world: World, folder: Path, settings: Settings) -> Policy:
    if run.policy == "old":
        return OldFeed(world)
    if run.policy == "oracle":
        return Oracle()
    towns = [replace(town, discounts=run.discounts) for town in OLDER_TOWNS]
    older = [World(town, world.first_day, world.last_day, _OLDER_SCALE, run.seed) for town in towns]
    if run.policy == "rival":
        return Rival(world, older, run.seed)
    loops = [ClosedLoop(older_world, OldFeed(older_world)) for older_world in older]
    return Service(world, loops, folder, PLAIN_RECIPE if run.policy == "plain" else settings, run.last_day)


def _live(run: Run, loop: ClosedLoop) -> Iterator[Logs]:
    for first in range(0, run.days, 7):
        days = range(first, min(first + 7, run.days))
        with progress.step(f"{run}: days {days[0] + 1} to {days[-1] + 1}, and their nights"):
            yield from (loop.live(LAUNCH + timedelta(day)) for day in days)
