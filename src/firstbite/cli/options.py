"""The options that several commands share."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Literal

import typer

LAST_DATE = dt.date(2200, 12, 31)
LOCAL_SPARK = "local[*]"


def _date(text: str) -> dt.date:
    try:
        day = dt.datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as YYYY-MM-DD, such as 2027-03-20.") from None
    if not dt.date(1990, 1, 1) <= day <= LAST_DATE:
        raise typer.BadParameter(f"{text!r} is not between the years 1990 and 2200.")
    return day


def date_option(name: str, description: str) -> object:
    return typer.Option(name, parser=_date, metavar="YYYY-MM-DD", help=description)


_LAST_DAY = date_option("--date", "The last complete day, in each city's own time zone.")

Input = Annotated[str, typer.Option("--input", metavar="FOLDER", help="The folder of exports, or an s3:// URL.")]
Store = Annotated[
    str, typer.Option("--store", metavar="FOLDER", help="The folder that holds the releases, or an s3:// URL.")
]
City = Annotated[str, typer.Option("--city", help="The city, as the calendar names it.")]
Cities = Annotated[list[str] | None, typer.Option("--city", help="Only this city. May be repeated.")]
Date = Annotated[dt.date, _LAST_DAY]
OptionalDate = Annotated[dt.date | None, _LAST_DAY]
Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings. Default: firstbite.toml in the input folder.")
]
# The contract lets scripts pass --config to any command, also to those that need only the store.
UnusedConfig = Annotated[Path | None, typer.Option("--config", hidden=True)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Engine = Annotated[Literal["duckdb", "spark"], typer.Option("--engine", help="What runs the SQL.")]
SparkMaster = Annotated[
    str, typer.Option("--spark-master", metavar="URL", envvar="FIRSTBITE_SPARK_MASTER", help="With --engine spark.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--override", metavar="CHECK", help="Publish despite this check, this once. It is recorded."),
]


def master(engine: str, spark_master: str) -> str | None:
    """The Spark master to use, or None for DuckDB."""
    return spark_master if engine == "spark" else None
