"""Switches each model on or off, and measures NDCG@10 on held-out parts of real and simulated logs.

    uv run python benchmarks/ablation.py CASES

CASES holds the Muscat, Phoenix and Beijing cases. Only their input/ folders are read, never their answers.
"""

import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from firstbite.config import Settings
from firstbite.learn.plan import Window, draw_restaurants
from firstbite.learn.promotion import ndcg
from firstbite.learn.training import Daily, Logs, fit_model, untrained_model
from firstbite.measure.holdout import last_days, rank_orders
from firstbite.measure.ranking import mean_and_error, rankings
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS
from firstbite.store.folder import Folder

DEFAULT = Settings().models
SWITCHES = ("cohorts", "content", "embeddings", "early_signals", "blend", "cold_warm", "dropout_net")
VARIANTS: dict[str, dict[str, object]] = {
    "default": {},
    **{f"{name} {'off' if getattr(DEFAULT, name) else 'on'}": {name: not getattr(DEFAULT, name)} for name in SWITCHES},
    "the blend alone, k = 5": {"ranker": False, "blend": True, "blend_k": 5},
}


def measure(
    logs: Logs, daily: Daily, tests: dict[str, list[Window]], absent: tuple[str, ...] = ()
) -> Iterator[pd.Series]:
    examples = logs.gather(daily, absent)
    models = {name: fit_model(examples, Settings.model_validate({"models": own})) for name, own in VARIANTS.items()}
    models["no trained model"] = untrained_model(Settings())
    for title, windows in tests.items():
        orders = rank_orders(logs, models, windows)
        gains = pd.DataFrame({name: ndcg(orders[name].to_numpy()) for name in rankings(orders)})
        cells = {"orders": f"{len(orders):,}"}
        for name in gains:
            change, error = mean_and_error(gains[name] - gains["default"], orders)
            cells[name] = (
                f"{mean_and_error(gains[name], orders)[0]:.3f}"
                if name == "default"
                else f"{change:+.3f}{'*' * (abs(change) > 1.96 * error)}"
            )
        print(title, cells, file=sys.stderr)
        yield pd.Series(cells, name=title)


def columns(cases: Path, simulated: Path) -> Iterator[pd.Series]:
    settings, run_options = Settings.model_validate({"models": {"embeddings": True}}), RunOptions(is_check=True)
    with dry_run(Folder(simulated), LAUNCH + timedelta(20), settings, run_options, validate=True) as run:
        before, windows = last_days(run.logs, 7)
        new = windows.pop(NEW_TOWN.name)
        del before[NEW_TOWN.name]
        tests = {"Simulated, older cities": list(windows.values()), "Simulated, new city": [new.with_past(0)]}
        yield from measure(run.logs, before, tests)
    with dry_run(
        Folder(cases / "phoenix-day-0" / "input"), date(2012, 4, 2), settings, run_options, validate=True
    ) as run:
        before, windows = last_days(run.logs, 75)
        window = windows["New York"]
        yield from measure(run.logs, before, {"New York": [window], "New York, no history": [window.with_past(0)]})
    with dry_run(
        Folder(cases / "muscat-new-restaurants" / "input"), date(2020, 1, 17), settings, run_options, validate=True
    ) as run:
        before, windows = last_days(run.logs, 14)
        window, hidden = windows["Muscat"], draw_restaurants(run.clean.catalogues["Muscat"].ids, "held out")
        yield from measure(run.logs, before, {"Muscat": [window]})
        yield from measure(run.logs, before, {"Muscat, unseen restaurants": [window.hiding(hidden)]}, hidden)
    with dry_run(Folder(cases / "beijing" / "input"), date(2021, 3, 9), settings, run_options, validate=True) as run:
        before, windows = last_days(run.logs, 1)
        yield from measure(run.logs, before, {"Beijing": [windows["Beijing"]]})


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_tables(
            simulate_tables([*OLDER_TOWNS, NEW_TOWN], LAUNCH - timedelta(21), LAUNCH + timedelta(20), seed=1),
            Path(folder),
        )
        table = pd.concat(columns(Path(sys.argv[1]), Path(folder)), axis=1)
    for row in [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.reset_index().to_numpy()]:
        print("|", " | ".join(row), "|")
