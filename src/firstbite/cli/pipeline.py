"""The commands that read input."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.store.locations import open_files

if TYPE_CHECKING:
    from firstbite.store.runs import RunRecord

commands = typer.Typer()

_RESULTS = {
    "live": "published {release_id}",
    "held": "stored {release_id}; the city is held on {live_release_id} until `firstbite resume`",
    "stored": "stored {release_id}; the later {live_release_id} stays live",
}


@commands.command()
def run(
    input_folder: options.Input,
    store: options.Store,
    day: options.Date,
    city: Annotated[list[str] | None, typer.Option(help="Publish only this city. May be repeated.")] = None,
    config: options.Config = None,
    engine: Annotated[Literal["duckdb"], typer.Option(help="What runs the SQL.")] = "duckdb",
    retrain: Annotated[bool, typer.Option("--retrain", help="Train now, though it is not due.")] = False,
    override: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Publish despite this check, this once. It is recorded.")
    ] = None,
) -> None:
    """Build, validate and publish a release for each city. Trains what is missing or due."""
    (folder, settings), files = open_input(input_folder, config), open_files(store)
    with progress.step("Start"):
        from firstbite.night import Asked
        from firstbite.runner import run_night

    record = run_night(folder, files, day, settings, Asked(city or (), override or (), retrain))
    _print_outcomes(record)
    progress.say(f"Data Docs: {files.where(record.folder)}/data_docs/index.html")
    raise typer.Exit(record.exit_code)


def _print_outcomes(record: "RunRecord") -> None:
    for city, outcome in record.cities.items():
        if outcome.blocking:
            kept = f"{outcome.live_release_id} stays live" if outcome.live_release_id else "it has no release yet"
            print(f"{city}: blocked; {kept}")
        else:
            print(f"{city}: {_RESULTS[outcome.result].format(**dict(outcome))}")
        for failure in outcome.failures:
            level = "Overridden" if failure.is_overridden else "Error"
            progress.say(f"{level}: {city}: {failure.message} [{failure.check}]")
