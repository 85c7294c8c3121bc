"""The commands that get exports ready, and publish nothing."""

from pathlib import Path
from typing import Annotated

import typer

from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.errors import RejectedError

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[str, typer.Argument(help="The folder that is to hold the input.")],
    _config: options.UnusedConfig = None,
) -> None:
    """Write a commented firstbite.toml, and an empty file for each input table."""
    from firstbite.ingest.templates import write_templates

    for name in write_templates(Path(folder)):
        print(Path(folder) / name)


@commands.command()
def check(input_folder: options.Input, day: options.OptionalDate = None, config: options.Config = None) -> None:
    """List every problem in the input, and change nothing. With --date, judge that day as a run would."""
    from firstbite.ingest.load import LATER
    from firstbite.night import Asked
    from firstbite.rehearsal import READ, SHEET, VALIDATE, rehearse

    folder, settings = open_input(input_folder, config)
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
