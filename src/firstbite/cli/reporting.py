"""The commands that report on a launch."""

import typer

commands = typer.Typer()
