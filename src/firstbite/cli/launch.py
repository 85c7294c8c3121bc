"""The commands for the city-launch team that read their spreadsheets."""

import datetime as dt
import json
from pathlib import Path
from typing import Annotated

import typer

from firstbite.cli import options
from firstbite.cli.inputs import open_input, read_calendar
from firstbite.errors import RejectedError, UsageError
from firstbite.store.files import folder_name
from firstbite.store.folder import Folder
from firstbite.store.locations import open_files
from firstbite.store.reports import launch_check_path
from firstbite.store.simulated import is_simulated
from firstbite.words import choose

commands = typer.Typer()


@commands.command()
def calendar(
    input_folder: options.Input,
    city: Annotated[str | None, typer.Option(help="Show only this city.")] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show each city's plan: the exploration share week by week, and when the starter lists retire."""
    from firstbite.launch.plan import launch_plan

    folder, settings = open_input(input_folder, config)
    cities, starter_weeks = read_calendar(folder, settings, only=city), settings.starter_lists.weeks
    rows = [
        {
            "city": name,
            "week": week.number,
            "from": week.first_day and str(week.first_day),
            "until": week.last_day and str(week.last_day),
            "exploration_share": week.exploration_share,
            "starter_lists": week.has_starter_lists,
        }
        for name in ([choose(city, cities, "The calendar")] if city else cities)
        for week in launch_plan(cities[name], starter_weeks)
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        if not row["week"]:
            print(f"\n{row['city']:16}{'from':12}{'until':12}{'exploration':13}starter lists")
        name = f"week {row['week']}{'' if row['until'] else ' on'}" if row["week"] else "before launch"
        lists = "in force" if row["starter_lists"] else "retired"
        print(f"  {name:14}{row['from'] or '':12}{row['until'] or '':12}{row['exploration_share']:<13.0%}{lists}")


@commands.command()
def starter_template(
    input_folder: options.Input,
    city: options.City,
    out: Annotated[Path, typer.Option(help="An .xlsx or .csv file that is not there yet.")] = Path(
        "starter_lists.xlsx"
    ),
    config: options.Config = None,
) -> None:
    """Write a starter sheet to fill in, with the city's areas, meals and restaurants."""
    from firstbite.aggregate.catalogues import clean_cities, clean_restaurants
    from firstbite.engines.duck import DuckEngine
    from firstbite.features.catalogue import Catalogue
    from firstbite.ingest.load import load_input
    from firstbite.ingest.tables import CITIES, RESTAURANTS
    from firstbite.launch.starter_template import as_csv, as_workbook

    if (write := {".csv": as_csv, ".xlsx": as_workbook}.get(out.suffix.lower())) is None:
        raise UsageError("--out must end in .xlsx or .csv.")
    folder, settings = open_input(input_folder, config)
    with DuckEngine(options.LAST_DATE, settings) as engine:
        load_input(engine, folder, settings, options.LAST_DATE, [CITIES, RESTAURANTS])
        cities, restaurants = clean_cities(engine, settings), clean_restaurants(engine)
    name = choose(city, cities, "The calendar")
    if not restaurants[name]:
        raise RejectedError(f"{name} has no usable restaurants. `firstbite check` says why.")
    if not Folder(out.parent).create(out.name, write(Catalogue(cities[name], restaurants[name]))):
        raise UsageError(f"{out} is already there, and may hold someone's work. Choose another --out.")
    print(out)


@commands.command()
def launch_check(
    input_folder: options.Input,
    city: options.City,
    day: Annotated[
        dt.date | None, options.date_option("--date", "The last day of data to use. Default: the eve of the launch.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the page goes without --store. Default: launch-check-CITY.html.")
    ] = None,
    store: Annotated[str | None, typer.Option(help="Put the page with the city's reports in this store.")] = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
) -> None:
    """Is the city ready to launch? Writes one page, and exits 0 for go and 3 for no-go. Publishes nothing."""
    from firstbite.launch.checks import is_go
    from firstbite.launch.page import render
    from firstbite.pipeline.launch_check import check_launch

    folder, settings = open_input(input_folder, config)
    cities = read_calendar(folder, settings, only=city)
    launching = cities[choose(city, cities, "The calendar")]
    day, master = day or launching.launch_date - dt.timedelta(1), options.master(engine, spark_master)
    checks = check_launch(folder, settings, launching, day, master)
    page = out or Path(f"launch-check-{folder_name(launching.name)}.html")
    files, path = (open_files(store), launch_check_path(launching.name)) if store else (Folder(page.parent), page.name)
    files.write(path, render(launching, checks, is_simulated=is_simulated(folder)).encode())
    for check in checks:
        details = check.details if check.verdict == "fail" else ()
        summary = check.summary if details or not check.summary.endswith(":") else f"{check.summary} see the page."
        print(f"{check.label:5} {check.title} {summary}", *details, sep="\n      ")
    print(f"{launching.name}: {'go' if is_go(checks) else 'no-go'}. The page is {files.where(path)}")
    raise typer.Exit(0 if is_go(checks) else RejectedError.exit_code)
