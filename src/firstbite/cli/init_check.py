"""The commands that get exports ready, and publish nothing."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from firstbite.cli import options
from firstbite.cli.inputs import open_input, read_calendar
from firstbite.config import Settings, TableMapping
from firstbite.errors import FirstbiteError, RejectedError, UsageError
from firstbite.store.files import Files
from firstbite.store.locations import open_files

if TYPE_CHECKING:
    from firstbite.store.runs import Counts

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[
        str | None, typer.Argument(help="The input folder. With --from, it defaults to that one.")
    ] = None,
    exports: Annotated[
        str | None, typer.Option("--from", metavar="FOLDER", help="Draft the mapping for the exports in this folder.")
    ] = None,
    _config: options.UnusedConfig = None,
) -> None:
    """Write a commented firstbite.toml, and an empty file for each input table. It overwrites nothing."""
    from firstbite.ingest.templates import write_draft, write_templates

    if not (location := folder or exports):
        raise UsageError("Name the folder that is to hold the input, or give your exports with --from.")
    target = open_files(location)
    written, advice = write_draft(open_files(exports), target) if exports else (write_templates(target), [])
    for name in written:
        print(target.where(name))
    for line in advice:
        print(line, file=sys.stderr)


@commands.command()
def check(
    input_folder: options.Input,
    day: options.OptionalDate = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
) -> None:
    """List every problem in the input, and change nothing. With --date, judge that day as a run would."""
    from firstbite.experiments.log_check import check_log
    from firstbite.gates.profiles import unread_files
    from firstbite.ingest.row_statuses import LATER
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run
    from firstbite.pipeline.outputs import Posteriors

    source, settings = open_input(input_folder, config)
    if day is None:  # Read every row, whatever its date.
        settings = settings.model_copy(
            update={"popularity": settings.popularity.model_copy(update={"history_days": 100_000})}
        )
    run_options = RunOptions(is_check=True, spark_master=options.master(engine, spark_master))
    try:
        # With no date, the gates would judge every day until the last date that there can be.
        with dry_run(source, day or _last_day(source, settings), settings, run_options, validate=bool(day)) as run:
            run.get(Posteriors)
            record, log_findings = (
                run.context.record,
                check_log(run.context.engine, run.clean.cities, settings.experiments),
            )
            if day is None:
                run.context.fail(
                    ({"city": city}, failure) for city, failure in unread_files(run.context.engine, run.clean.cities)
                )
    except FirstbiteError:
        _print_readable(source, settings, day or options.LAST_DATE)
        raise
    for table, count in record.tables.items():
        print(f"{table}: {count}", *_row_findings(count), sep="\n  ")
    for city, outcome in record.cities.items():
        for failure in outcome.failures:
            print(f"{city} would be blocked: {failure.message} [{failure.check}]")
        for mistake in outcome.sheet_mistakes:
            print(f"{city}: {mistake}")
    for finding in log_findings:
        print(finding)
    has_problems = (
        any(finding.reason != LATER for count in record.tables.values() for finding in count.reasons)
        or any(outcome.sheet_mistakes for outcome in record.cities.values())
        or any(finding.is_problem for finding in log_findings)
    )
    raise typer.Exit(RejectedError.exit_code if has_problems else record.exit_code)


def _last_day(source: Files, settings: Settings) -> date:
    """A company that has yet to launch has no orders, and is checked as on the eve of its launch."""
    from firstbite.ingest.files import find_files
    from firstbite.ingest.tables import ORDERS

    if not find_files(source, ORDERS, settings.tables.get(ORDERS.name, TableMapping())):
        with suppress(FirstbiteError):  # The check itself reports it.
            launch = min(city.launch_date for city in read_calendar(source, settings).values())
            if launch >= date.today():
                return launch - timedelta(1)
    return options.LAST_DATE


def _print_readable(source: Files, settings: Settings, day: date) -> None:
    """One file that cannot be read must not hide the bad rows of the others."""
    from firstbite.engines.duck import DuckEngine
    from firstbite.ingest.load import count_readable

    with DuckEngine(day, settings) as engine:
        for table, count in count_readable(engine, source, settings, day).items():
            if findings := list(_row_findings(count)):
                print(f"{table}:", *findings, sep="\n  ")


def _row_findings(count: Counts) -> Iterator[str]:
    from firstbite.ingest.row_statuses import LATER

    yield from (f"set aside: {finding}" for finding in count.reasons if finding.reason != LATER)
    yield from (f"read as unknown: {finding}" for finding in count.warnings)
