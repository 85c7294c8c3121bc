"""The command line of firstbite-skinny, which has the commands that serve and none of the pipeline's."""

from importlib.metadata import version
from typing import Annotated

import typer

from firstbite import cli
from firstbite.cli import feeds, serve

app = typer.Typer(
    help="firstbite's client and service. The pipeline's commands come with the whole distribution.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(feeds.rank)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"firstbite-skinny {version('firstbite-skinny')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    cli.main(app)
