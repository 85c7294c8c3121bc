"""The command that serves feeds over HTTP."""

import os
from typing import Annotated

import typer

from firstbite.cli import options
from firstbite.limits import usable_cores

commands = typer.Typer()

_MOST_WORKERS = 8  # By default. Each holds its own copy of the releases.


@commands.command()
def serve(
    store: options.Store,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="Any but loopback needs FIRSTBITE_SERVE_TOKEN.")] = "127.0.0.1",
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Default: one a core, and at most 8.")] = None,
    log: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Take events, and write them into this input folder or s3:// URL."),
    ] = None,
    seal_seconds: Annotated[int, typer.Option(min=1, max=86_400, help="How often events become input files.")] = 300,
    cache_mb: Annotated[int, typer.Option(min=1, help="How much of the users' data each worker keeps.")] = 150,
    no_personal: Annotated[bool, typer.Option("--no-personal", help="Read only the store's public/.")] = False,
    _config: options.UnusedConfig = None,
) -> None:
    """Serve feeds over HTTP, and log what was seen of them."""
    from firstbite.serve import server

    workers = workers or min(usable_cores(), _MOST_WORKERS)
    token = os.environ.get("FIRSTBITE_SERVE_TOKEN", "").strip() or None
    server.serve(server.ServeOptions(store, host, port, workers, not no_personal, cache_mb, log, seal_seconds, token))
