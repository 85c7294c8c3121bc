"""The commands that read input."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.config import load_settings
from firstbite.errors import RejectedError
from firstbite.store.files import Files, local_folder

if TYPE_CHECKING:
    from firstbite.store.runs import RunRecord

commands = typer.Typer()

_RESULTS = {
    "live": "published {release_id}",
    "held": "stored {release_id}; the city is held on {live_release_id} until `firstbite resume`",
    "stored": "stored {release_id}; the later {live_release_id} stays live",
}


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where the simulated input and the store go.")] = Path(
        "firstbite-demo"
    ),
    config: options.Config = None,
) -> None:
    """Simulate a launch, run the real pipeline on it, and show feeds."""
    from firstbite.simulate.demo import run_demo

    run_demo(folder, load_settings(config, folder))


@commands.command()
def init(
    folder: Annotated[str, typer.Argument(help="The folder that is to hold the input.")],
    _config: options.UnusedConfig = None,
) -> None:
    """Write a commented firstbite.toml, and an empty file for each input table."""
    from firstbite.ingest.templates import write_templates

    for name in write_templates(local_folder(folder)):
        print(Path(folder) / name)


@commands.command()
def check(input_folder: options.Input, day: options.OptionalDate = None, config: options.Config = None) -> None:
    """List every problem in the input, and change nothing. With --date, judge that day as a run would."""
    from firstbite.ingest.load import LATER
    from firstbite.night import Asked
    from firstbite.rehearsal import READ, SHEET, VALIDATE, rehearse

    folder = local_folder(input_folder)
    settings = load_settings(config, folder)
    if day is None:  # Read every row, whatever its date.
        settings = settings.model_copy(
            update={"popularity": settings.popularity.model_copy(update={"history_days": 100_000})}
        )
    jobs = (*(VALIDATE if day else READ), *SHEET)
    with rehearse(jobs, folder, day or options.LAST_DATE, settings, Asked(is_check=True)) as night:
        record = night.record
    problems = 0
    for table, count in record.tables.items():
        set_aside = [finding for finding in count.reasons if finding.reason != LATER]
        lines = [f"set aside: {one}" for one in set_aside] + [f"read as unknown: {one}" for one in count.warnings]
        print(f"{table}: {count}", *lines, sep="\n  ")
        problems += len(set_aside)
    for city, outcome in record.cities.items():
        for failure in outcome.failures:
            print(f"{city} would be blocked: {failure.message} [{failure.check}]")
        for mistake in outcome.sheet_mistakes:
            print(f"{city}: {mistake}")
            problems += 1
    raise typer.Exit(RejectedError.exit_code if problems else record.exit_code)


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
    folder, files = local_folder(input_folder), Files(store)
    settings = load_settings(config, folder)
    with progress.step("Start"):
        from firstbite.night import Asked
        from firstbite.runner import run_night

    record = run_night(folder, files, day, settings, Asked(city or (), override or (), retrain))
    _print_outcomes(record)
    progress.say(f"Data Docs: {files.root / record.folder / 'data_docs' / 'index.html'}")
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
