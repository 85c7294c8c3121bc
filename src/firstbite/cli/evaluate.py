"""The commands that measure feeds."""

import json
from typing import Annotated, Any, Literal

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input

commands = typer.Typer()


@commands.command()
def evaluate(
    input_folder: options.Input,
    day: options.Date,
    split: Annotated[
        Literal["time", "restaurant", "city"],
        typer.Option(help="What training never sees: the last days, also some restaurants, or also the whole city."),
    ] = "time",
    days: Annotated[int, typer.Option(min=1, help="How many of each city's last days to hold out.")] = 14,
    city: options.Cities = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    as_json: options.Json = False,
) -> None:
    """Train on part of your logs, rank the rest, and say whether that beats simple rules. Publishes nothing."""
    from firstbite.measure.holdout import hold_out
    from firstbite.measure.ranking import summarise
    from firstbite.measure.verdict import verdicts
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run

    folder, settings = open_input(input_folder, config)
    run_options = RunOptions(city or (), spark_master=options.master(engine, spark_master))
    with dry_run(folder, day, settings, run_options, validate=True) as run, progress.step("Train and rank"):
        cities = [name for name in run.context.record.cities if name in run.clean.catalogues]
        orders = hold_out(run.logs, split, days, cities)
    rows, verdict = summarise(orders), "\n".join(verdicts(orders))
    if as_json:
        print(json.dumps(rows, indent=2))
        progress.say(verdict)
    else:
        _print_rankings(rows)
        print(f"\n{verdict}")


def _print_rankings(rows: list[dict[str, Any]]) -> None:
    heading = None
    for ndcg, recall in zip(rows[::2], rows[1::2], strict=True):
        if heading != (heading := f"{ndcg['city']}, {ndcg['group']} ({ndcg['count']:,} orders)"):
            print(f"\n{heading:50}{'NDCG@10 (95% interval)':26}recall@10")
        figures = "".join(
            f"{figure['value']:.3f} ({figure['low']:.3f}-{figure['high']:.3f})".ljust(26) for figure in (ndcg, recall)
        )
        print(f"  {ndcg['ranking']:48}{figures.rstrip()}")
