"""Replays real logs: samples of the Open Bandit Dataset (ZOZO; Saito et al.), written out as firstbite's input tables.

    uv run python benchmarks/open_bandit.py SHARED

SHARED/replay/ holds random-CAMPAIGN.csv and bts-CAMPAIGN.csv. An item is a restaurant, and a click is an order.
"""

import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from firstbite.cli.inputs import open_input
from firstbite.experiments.replay import Replay, replay
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run

ITEMS = {"all": 80, "men": 34, "women": 46}


def replay_file(path: Path, items: int, source: str, policies: list[str]) -> Replay:
    log = pd.read_csv(path, dtype={"item_id": str, "propensity_score": str}).rename_axis("request_id").reset_index()
    ids, days = [str(n) for n in range(items)], pd.to_datetime(log.timestamp, format="ISO8601").dt.date
    log = log.rename(columns={"item_id": "restaurant_id", "propensity_score": "propensity"})
    clicks = log[log.click == 1]
    tables = {
        "cities": pd.DataFrame({"city": ["Shop"], "timezone": "UTC", "launch_date": days.min()}),
        "restaurants": pd.DataFrame({"restaurant_id": ids, "city": "Shop"}),
        "impressions": log.assign(shown_at=log.timestamp, source=source, candidates=",".join(ids)),
        "orders": clicks.assign(order_id=clicks.request_id, user_id=None, ordered_at=clicks.timestamp),
    }
    with TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(f"{folder}/{name}.csv", index=False)
        files, settings = open_input(folder, None)
        day = days.max() + timedelta(1)  # So that the last hour's views are settled too.
        with dry_run(files, day, settings, RunOptions(is_check=True)) as run:
            return replay(run.context.engine, policies, source, run.clean.cities, days.min(), day)


def main(folder: Path) -> None:
    print("campaign  uniform, observed  from bts by IPS  self-normalised  doubly robust  effective sample size")
    for campaign, items in ITEMS.items():
        observed = replay_file(folder / f"random-{campaign}.csv", items, "random", ["uniform"]).observed
        one = replay_file(folder / f"bts-{campaign}.csv", items, "explore", ["uniform"]).policies["uniform"]
        figures = "".join(f"{one.estimates[method].value:<17.8f}" for method in ("ips", "snips", "doubly_robust"))
        refusal = "" if one.is_enough else " (the command refuses it)"
        print(f"{campaign:10}{observed.value:<19.4f}{figures[:-2]}{one.effective_sample_size:.1f}{refusal}")
    one = replay_file(folder / "random-men.csv", ITEMS["men"], "random", ["restaurant:0"]).policies["restaurant:0"]
    print(f"Replay of 'always item 0' on random-men.csv keeps {one.kept} rows with {one.orders} clicks.")


if __name__ == "__main__":
    main(Path(sys.argv[1], "replay"))
