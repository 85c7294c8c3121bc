"""The commands that build releases."""

import datetime as dt
import json
from typing import Annotated

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input, read_calendar
from firstbite.cli.outcomes import print_outcomes
from firstbite.store import reports
from firstbite.store.locations import open_files
from firstbite.words import choose

commands = typer.Typer()


@commands.command()
def run(
    input_folder: options.Input,
    store: options.Store,
    day: options.Date,
    city: options.Cities = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train now, though it is not due.")] = False,
    override: options.Overrides = None,
) -> None:
    """Build, validate and publish a release for each city. Trains what is missing or due."""
    (source, settings), files = open_input(input_folder, config), open_files(store)
    with progress.step("Start"):
        from firstbite.alerts import notify
        from firstbite.pipeline.context import RunOptions
        from firstbite.pipeline.run import run_night

    run_options = RunOptions(city or (), override or (), retrain, spark_master=options.master(engine, spark_master))
    try:
        record = run_night(source, files, day, settings, run_options)
    finally:
        notify(files)
    print_outcomes(record)
    page = (
        reports.report_path(min(record.cities), day) if len(record.cities) == 1 else f"{reports.FOLDER}/CITY/{day}.html"
    )
    progress.say(f"Reports: {files.where(page)}")
    progress.say(f"Data Docs: {files.where(record.folder)}/data_docs/index.html")
    raise typer.Exit(record.exit_code)


@commands.command()
def backfill(
    input_folder: options.Input,
    store: options.Store,
    city: options.City,
    first: Annotated[dt.date, options.date_option("--from", "The first day to rebuild.")],
    last: Annotated[dt.date, options.date_option("--to", "The last day to rebuild.")],
    reason: Annotated[str, typer.Option(help="Why. It goes into each day's record.")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    override: options.Overrides = None,
    as_json: options.Json = False,
) -> None:
    """Rebuild a city's days, and then its live date. The live release never moves backwards."""
    from firstbite.pipeline.backfill import backfill
    from firstbite.pipeline.context import RunOptions

    source, settings = open_input(input_folder, config)
    name = choose(city, read_calendar(source, settings, only=city), "The calendar")
    run_options = RunOptions([name], override or (), spark_master=options.master(engine, spark_master))
    result = backfill(source, open_files(store), settings, run_options, first, last, reason=reason, dry_run=dry_run)
    if not (dry_run or result.days[-1].failures):
        progress.say(f"Report: {open_files(store).where(reports.report_path(name, last))}")
    if as_json:
        fields = {**result.model_dump(mode="json"), "live_changed": result.live_changed, "summary": result.summary()}
        print(json.dumps(fields, indent=2))
    else:
        print(result.summary())
    raise typer.Exit(result.exit_code)
