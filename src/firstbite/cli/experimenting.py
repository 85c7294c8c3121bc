"""The commands that judge policies from the impression log."""

import typer

commands = typer.Typer()
