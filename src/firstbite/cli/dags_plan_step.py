"""The commands that a scheduler calls."""

import json
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.cli.outcomes import print_failures
from firstbite.errors import UsageError
from firstbite.store.locations import open_files
from firstbite.store.reports import report_path

commands = typer.Typer()


@commands.command()
def dags(_config: options.UnusedConfig = None) -> None:
    """Print the folder that holds the Airflow DAGs."""
    print(files("firstbite.dags"))


@commands.command()
def plan(
    input_folder: options.Input,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2027-03-21T02:00+05:30. Default: now.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Print, as JSON, each city in the calendar with its last complete local day."""
    from firstbite.engines.duck import DuckEngine
    from firstbite.ingest.load import load_input
    from firstbite.ingest.tables import CITIES

    try:
        moment = datetime.fromisoformat(at) if at else datetime.now(UTC)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise UsageError(f"--at {at} is not a time with an offset, such as 2027-03-21T02:00+05:30.")
    source, settings = open_input(input_folder, config)
    with DuckEngine(options.LAST_DATE, settings) as engine:
        load_input(engine, source, settings, options.LAST_DATE, [CITIES])
        # A city whose row is faulty is planned all the same, so that its own run fails, and says why.
        rows = engine.rows(
            "SELECT * FROM checked_cities WHERE city IS NOT NULL ORDER BY row_status = 'kept', city DESC"
        )
    days = {
        row["city"].lower(): (row["city"], moment.astimezone(ZoneInfo(row["timezone"] or "UTC")).date() - timedelta(1))
        for row in rows
    }
    print(json.dumps([{"city": city, "date": str(day)} for city, day in sorted(days.values())], indent=2))


@commands.command()
def step(
    name: Annotated[
        str,
        typer.Argument(
            metavar="STEP",
            help="A job, such as ingest, train or publish. An unknown name lists them. catch-up trains if overdue.",
        ),
    ],
    run: Annotated[str, typer.Option(help="Any text that the steps of one run share, and no other run has.")],
    input_folder: options.Input,
    store: options.Store,
    day: options.Date,
    cities: Annotated[list[str] | None, typer.Option("--city", help="In a night's steps. Repeat it for more.")] = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    override: options.Overrides = None,
) -> None:
    """Run one job, after any before it that the run lacks, and print as JSON the run's record and each city's pages."""
    from firstbite.pipeline.context import RunOptions, open_context
    from firstbite.pipeline.steps import run_step

    source, settings = open_input(input_folder, config)
    master = options.master(engine, spark_master)
    run_options = RunOptions(cities or (), override or (), retrain=True, spark_master=master)
    with open_context(source, open_files(store), day, settings, run_options) as context:
        record = run_step(name, run, context)
    indexes = (f"{folder}/data_docs/index.html" for folder in (record.read_in, record.folder) if folder)
    data_docs = [context.store.where(index) for index in indexes if context.store.exists(index)]
    pages = {city: [*data_docs, context.store.where(report_path(city, day))] for city in record.cities if cities}
    print(json.dumps(record.model_dump(mode="json") | {"pages": pages}))
    print_failures(record)
    for index in data_docs:
        progress.say(f"Data Docs: {index}")
    if record.is_blocked:
        raise typer.Exit(record.exit_code)
