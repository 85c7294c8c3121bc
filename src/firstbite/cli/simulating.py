"""The commands that run the pipeline on a made-up marketplace."""

from pathlib import Path
from typing import Annotated

import typer

from firstbite.cli import options
from firstbite.cli.inputs import open_input

commands = typer.Typer()


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where the simulated input and the store go.")] = Path(
        "firstbite-demo"
    ),
    config: options.Config = None,
) -> None:
    """Simulate a launch, run the real pipeline on it, and show feeds."""
    from firstbite.simulate.demo import run_demo

    run_demo(folder, open_input(folder, config)[1])
