"""Writes the simulated marketplace as a folder of input tables."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from firstbite.simulate.story import Town
from firstbite.simulate.visits import Visits
from firstbite.simulate.world import World
from firstbite.store.folder import Folder
from firstbite.store.simulated import mark_simulated


def simulate_tables(
    towns: Sequence[Town], first_day: date, last_day: date, *, scale: float = 1, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """An open loop: the feed shows the big names nearby, and nobody ever leaves over it."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for town in towns:
        world = World(town, first_day, last_day, scale, seed)
        parts["cities"].append(world.calendar_row())
        parts["restaurants"].append(world.listings(last_day))
        parts["users"].append(world.profiles(last_day))
        regulars = np.full(len(world.users), -1)
        for day in pd.date_range(max(first_day, town.launch_date), last_day):
            visits = Visits(world, day.date(), regulars)
            cards = visits.best(visits.renown)
            parts["impressions"].append(visits.impressions(cards))
            parts["orders"].append(visits.order(cards))
            parts["actions"].append(visits.actions)
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def write_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    """What a launch team edits is CSV, and the logs are Parquet."""
    mark_simulated(Folder(folder))
    for name, rows in tables.items():
        if name in ("orders", "impressions", "actions"):
            rows.to_parquet(folder / f"{name}.parquet", index=False)
        else:
            rows.to_csv(folder / f"{name}.csv", index=False)
