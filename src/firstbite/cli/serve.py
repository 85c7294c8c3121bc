"""The command that serves feeds over HTTP."""

import typer

commands = typer.Typer()
