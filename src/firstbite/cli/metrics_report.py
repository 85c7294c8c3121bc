"""The commands that report on a launch."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.store.files import folder_name
from firstbite.store.folder import Folder
from firstbite.store.locations import open_files
from firstbite.store.simulated import is_simulated

commands = typer.Typer()


class _By(StrEnum):
    DAY = "day"
    AREA = "area"
    MEAL = "meal"


@commands.command()
def metrics(
    input_folder: options.Input,
    day: options.Date,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=36_500, help="Count this many last days, beside the older cities. The report has 42."),
    ] = None,
    by: Annotated[list[_By] | None, typer.Option(help="Add counts and conversion by this. May be repeated.")] = None,
    city: options.Cities = None,
    config: options.Config = None,
    as_json: options.Json = False,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
) -> None:
    """Show the cold-start metrics by city and group, with period, count and 95% interval. Publishes nothing."""
    from firstbite.measure.metrics import Measurements
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run

    folder, settings = open_input(input_folder, config)
    run_options = RunOptions(city or (), spark_master=options.master(engine, spark_master))
    with dry_run(folder, day, settings, run_options) as run, progress.step("Count"):
        for name, outcome in run.context.record.cities.items():
            for failure in outcome.failures:
                progress.say(f"{name} is left out: {failure.message}")
        measured = Measurements(run.context.engine, run.clean.cities, day, days, run.clean.cities)
        rows = measured.rows(list(run.context.record.cities), [kind.value for kind in by or ()])
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        _print_metrics(rows)


def _print_metrics(rows: list[dict[str, Any]]) -> None:
    from firstbite.measure.definitions import COUNTS, METRICS

    def place(row: dict[str, Any]) -> tuple[int, int]:
        return cities.index(row["city"]), list(METRICS).index(row["metric"])

    cities, city, has_parts = list(dict.fromkeys(row["city"] for row in rows)), None, False
    for row in sorted(rows, key=place):
        if city != (city := row["city"]):
            print(f"\n{city}, {row['first_day']} to {row['last_day']}\n{'':34} {'value':>8}  {'95% interval':20}count")
        metric, is_whole = METRICS[row["metric"]], row["group"] == "all"
        if is_whole:
            has_parts = row["status"] == "ok"
        elif not has_parts or row["status"] == "empty":
            continue
        kind, is_named, name = row["group"].partition(":")
        label = metric.title if is_whole else f"  {kind} {name or 'not known'}" if is_named else f"  {kind}"
        label = label if is_named else label.replace("_", " ")
        if row["value"] is None:
            so_far = "" if row["so_far"] is None else f" ({row['so_far']:,} so far)"
            print(f"  {label:32} {row['status']:>8}  {row['note']}{so_far}")
        elif row["metric"] in COUNTS:
            print(f"  {label:32} {metric.show(row['value']):>8}")
        else:
            bounds = "" if row["low"] is None else f"{metric.show(row['low'])} to {metric.show(row['high'])}"
            basis = f"{row['count']:,} {metric.counted}" + (f", {row['pending']:,} pending" if row["pending"] else "")
            older = "" if row["older_value"] is None else f"; older cities {metric.show(row['older_value'])}"
            print(f"  {label:32} {metric.show(row['value']):>8}  {bounds:20}{basis}{older}")


@commands.command()
def report(
    input_folder: options.Input,
    store: options.Store,
    day: options.Date,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")] = Path("reports"),
    city: options.Cities = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
) -> None:
    """Write each city's launch report for a date, as a page and as CSV. Changes nothing in the store."""
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run
    from firstbite.report.documents import documents, past_outcomes
    from firstbite.report.facts import gather
    from firstbite.store.city_log import require_cities
    from firstbite.store.forgotten import forgotten
    from firstbite.store.runs import recent_runs

    (folder, settings), files, target = open_input(input_folder, config), open_files(store), Folder(out)
    if not any(recent_runs(files)):  # A first night that was blocked left a record, and no release.
        require_cities(files)
    run_options = RunOptions(city or (), spark_master=options.master(engine, spark_master))
    with dry_run(folder, day, settings, run_options, forgotten=forgotten(files)) as run:
        outcomes = past_outcomes(files, run.context.record.cities, day)
        for city_report in gather(run.context.engine, files, settings, run.clean.cities, day, outcomes):
            stem = f"{folder_name(city_report.name)}-{day}"
            for suffix, data in documents(city_report, is_simulated=is_simulated(folder)).items():
                target.write(f"{stem}.{suffix}", data)
            print(out / f"{stem}.html")
