"""Sets the launch check's forecast of views beside what the simulated launch then gives."""

import argparse
import re
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from firstbite.cli.inputs import read_calendar
from firstbite.config import Settings
from firstbite.pipeline.launch_check import check_launch
from firstbite.simulate.launch import simulate_launch
from firstbite.simulate.outcome import Run
from firstbite.simulate.story import LAUNCH, NEW_TOWN
from firstbite.store.folder import Folder

PLAN = Settings().exploration


def compare(folder, seed, scale):
    simulate_launch(Run(policy="firstbite", seed=seed, days=PLAN.floor_days, scale=scale), folder, Settings())
    return judge(folder / "input")


def judge(exports):
    """The check reads nothing after the eve. It is told the true visits, so that only the forecast is tested."""
    restaurants = pd.read_csv(exports / "restaurants.csv").query("city == @NEW_TOWN.name")
    at_launch = restaurants.restaurant_id[restaurants.listed_at.fillna("").str[:10] <= str(LAUNCH)]
    days = (LAUNCH + timedelta(n) for n in range(PLAN.floor_days))
    cards = pd.concat(pd.read_parquet(exports / "impressions" / f"{day}.parquet") for day in days)
    cards = cards[cards.restaurant_id.isin(restaurants.restaurant_id)]
    views = cards.restaurant_id.value_counts().reindex(at_launch, fill_value=0)
    visits = round(cards.request_id.nunique() / PLAN.floor_days)
    calendar = exports / "cities.csv"
    pd.read_csv(calendar).assign(expected_daily_visits=visits).to_csv(calendar, index=False)

    city = read_calendar(Folder(exports), Settings())[NEW_TOWN.name]
    *_, floor = check_launch(Folder(exports), Settings(), city, LAUNCH - timedelta(1), None)
    _, *quartiles, reach = (int(re.sub(r"\D", "", cell)) for cell in floor.rows[1])
    rows = {
        "forecast": [visits, *quartiles, reach / 100],
        "simulated": [visits, *views.quantile([0.25, 0.5, 0.75]), (views >= PLAN.floor_views).mean()],
    }
    columns = ["daily visits", "lower quartile", "median", "upper quartile", "coverage"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--scales", type=float, nargs="+", default=[0.2, 1])
    arguments = parser.parse_args()
    for scale in arguments.scales:
        for seed in arguments.seeds:
            with TemporaryDirectory() as folder:
                figures = compare(Path(folder), seed, scale)
            print(f"Simulated, seed {seed} at scale {scale:g}\n{figures.round(2).to_string()}", flush=True)
