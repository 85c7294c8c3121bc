"""The commands of the web console."""

import typer

commands = typer.Typer()
