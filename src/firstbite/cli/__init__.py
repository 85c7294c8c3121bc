"""The command line. Commands import what they need when they run, so that --help and status stay quick."""

import atexit
import errno
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from firstbite.cli import (
    alerts,
    console,
    dags_plan_step,
    demo_simulate,
    evaluate,
    experiment_replay,
    feeds,
    init_check,
    launch,
    metrics_report,
    pipeline,
    preview_explain,
    releases,
    serve,
    status_diff,
)
from firstbite.errors import FirstbiteError, StoreError

app = typer.Typer(
    help="Cold-start recommendations for a multi-city marketplace.",
    epilog="Exit codes: 0 done, 1 a fault of ours, 2 wrong usage, 3 data or model rejected, 4 input not there yet.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo_simulate,
    init_check,
    pipeline,
    feeds,
    serve,
    console,
    alerts,
    status_diff,
    releases,
    launch,
    preview_explain,
    metrics_report,
    dags_plan_step,
    evaluate,
    experiment_replay,
):
    app.add_typer(module.commands)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"firstbite {version('firstbite')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(commands: typer.Typer = app) -> None:
    # Without this, LightGBM's idle threads spin, and two runs on one machine each take five times as long.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The libraries make a million objects that last. Searching them for garbage, also at exit, takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    try:
        commands(prog_name="firstbite")
    except FirstbiteError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        print(f"Error: {error}. Free some space, or point TMPDIR at a larger disk.", file=sys.stderr)
        sys.exit(StoreError.exit_code)
