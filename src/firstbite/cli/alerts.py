"""The command that sends alerts."""

import typer

commands = typer.Typer()
