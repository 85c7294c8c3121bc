"""The commands that run the pipeline on a made-up marketplace."""

import json
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from firstbite.cli import options
from firstbite.cli.inputs import open_input

commands = typer.Typer()


class _Policy(StrEnum):
    OLD = "old"
    PLAIN = "plain"
    RIVAL = "rival"
    FIRSTBITE = "firstbite"
    ORACLE = "oracle"


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where the simulated input and the store go.")] = Path(
        "firstbite-demo"
    ),
    config: options.Config = None,
) -> None:
    """Simulate a short launch on the real pipeline, and show feeds and the report's path."""
    from firstbite.simulate.demo import run_demo

    run_demo(folder, open_input(folder, config)[1])
    command = ["firstbite", "console", "--input", str(folder / "input"), "--store", str(folder / "store")]
    print(f"To see it all in a browser, run this and open the address that it prints: {shlex.join(command)}")


@commands.command()
def simulate(
    folder: Annotated[Path, typer.Argument(help="Where each run's input, store and outcome go.")] = Path(
        "firstbite-simulation"
    ),
    policy: Annotated[
        list[_Policy] | None, typer.Option(help="The feed to launch with. Repeat it for more. Default: all five.")
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(min=0, help="Which world. Repeat it for more, and for intervals. Default: 1.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=330, help="How long the launch runs.")] = 42,
    scale: Annotated[float, typer.Option(min=0.01, max=10, help="Multiplies the number of people.")] = 1,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Launch a simulated city in a closed loop, and compare feeds. --config sets the firstbite policy."""
    from firstbite.simulate.comparison import compare
    from firstbite.simulate.launch import claim, simulate_launch
    from firstbite.simulate.outcome import Run

    settings = open_input(folder, config)[1]
    runs = [
        Run(policy=name.value, seed=number, days=days, scale=scale)
        for number in dict.fromkeys(seed or [1])
        for name in dict.fromkeys(policy or _Policy)
    ]
    claim(folder)
    outcomes = [simulate_launch(run, folder / str(run), settings) for run in runs]
    print(json.dumps([outcome.model_dump() for outcome in outcomes], indent=2) if as_json else compare(outcomes))
