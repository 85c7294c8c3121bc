"""The commands that judge policies from the impression log."""

import datetime as dt
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.errors import RejectedError, UsageError
from firstbite.words import choose

if TYPE_CHECKING:
    from firstbite.experiments.analysis import Analysis
    from firstbite.experiments.estimators import Judgement
    from firstbite.experiments.replay import Replay

commands = typer.Typer()

_METHODS = {"replay": "replay", "ips": "IPS", "snips": "self-normalised IPS", "doubly_robust": "doubly robust"}
_FEW_ORDERS = 10


@commands.command()
def experiment(
    name: Annotated[str, typer.Argument(help="As in [experiments.NAME] in the settings.")],
    input_folder: options.Input,
    day: options.Date,
    city: options.Cities = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    as_json: options.Json = False,
) -> None:
    """Compare the arms of an A/B test, user by user, with new users apart."""
    from firstbite.experiments.analysis import analyse
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run

    folder, settings = open_input(input_folder, config)
    if not settings.experiments:
        raise UsageError(f"The settings declare no experiment. Add [experiments.{name}]; see docs/experiments.md.")
    name = choose(name, settings.experiments, "[experiments] in the settings")
    run_options = RunOptions(city or (), spark_master=options.master(engine, spark_master))
    with dry_run(folder, day, settings, run_options) as run:
        analysis = analyse(run.context.engine, name, settings.experiments[name], run.context.record.cities, day)
    if as_json:
        print(json.dumps(asdict(analysis), indent=2))
    else:
        _print_analysis(analysis)
    raise typer.Exit(RejectedError.exit_code if analysis.faults else 0)


def _print_analysis(analysis: Analysis) -> None:
    split = ", ".join(f"{users:,} in {arm}" for arm, users in analysis.users.items())
    print(f"{analysis.experiment}: users: {split}")
    for fault in analysis.faults:
        print(f"NO VERDICT: {fault}")
    for arm, verdict in analysis.verdicts.items():
        print(f"{arm} against {analysis.control}, in orders per user: {verdict}")
    for line in (*(f"WARNING: {flag}" for flag in analysis.flags), *analysis.notes):
        print(line)
    heading = None
    for comparison in analysis.comparisons:
        if heading != (heading := (comparison.arm, comparison.group)):
            title = f"{comparison.group} users ({comparison.control_users + comparison.users:,})"
            print(f"\n{title:26}{analysis.control:>12} {comparison.arm:>12}   difference (95% interval)")
        bounds = "too few users" if comparison.low is None else f"{comparison.low:+.4f} to {comparison.high:+.4f}"
        mark = " up" if comparison.is_up else " down" if comparison.is_down else ""
        figures = (
            f"{comparison.control_value:12.4f} {comparison.value:12.4f}   {comparison.difference:+.4f} ({bounds}){mark}"
        )
        print(f"  {comparison.metric.replace('_', ' '):24}{figures}")


@commands.command()
def replay(
    input_folder: options.Input,
    day: options.Date,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            help="uniform, popular, restaurant:ID, scores:FILE or release:STORE. May be repeated: the others are "
            "compared with the first. Default: uniform and popular."
        ),
    ] = None,
    slots: Annotated[
        Literal["random", "explore"], typer.Option(help="The random slice, or the exploration slots.")
    ] = "random",
    first_day: Annotated[dt.date | None, options.date_option("--from", "The first day. Default: all the log.")] = None,
    city: options.Cities = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
    as_json: options.Json = False,
) -> None:
    """Estimate the orders that other policies would have brought, from the slots that chance filled."""
    from firstbite.experiments.estimators import MIN_EFFECTIVE
    from firstbite.experiments.replay import replay
    from firstbite.pipeline.context import RunOptions
    from firstbite.pipeline.dry_run import dry_run

    if first_day and first_day > day:
        raise UsageError(f"--from {first_day} is after --date {day}.")
    folder, settings = open_input(input_folder, config)
    run_options = RunOptions(city or (), spark_master=options.master(engine, spark_master))
    with dry_run(folder, day, settings, run_options) as run, progress.step("Replay the slots"):
        policies, since = policy or ["uniform", "popular"], first_day or dt.date(1900, 1, 1)
        result = replay(run.context.engine, policies, slots, run.context.record.cities, since, day)
    rows = [_policy_row(name, judgement) for name, judgement in result.policies.items()]
    if as_json:
        print(json.dumps(asdict(result) | {"policies": rows}, indent=2))
    else:
        _print_replay(result, slots, rows)
    if thin := [name for name, judgement in result.policies.items() if not judgement.is_enough]:
        raise RejectedError(
            f"There is too little data to judge {', '.join(thin)}: the effective sample size must reach "
            f"{MIN_EFFECTIVE}. Use more days or cities, or raise random_share under [exploration]."
        )


def _policy_row(name: str, judgement: Judgement) -> dict[str, Any]:
    cautions = []
    if judgement.is_enough and judgement.orders < _FEW_ORDERS:
        cautions.append(f"This rests on {judgement.orders} order(s): too few to choose between policies.")
    if judgement.is_enough and not 0.8 <= judgement.mean_weight <= 1.25:
        cautions.append(
            f"The weights average {judgement.mean_weight:.2f}, not 1: the log seldom showed what this policy would, "
            "or its propensities are wrong."
        )
    return {
        "policy": name,
        **asdict(judgement),
        **({} if judgement.is_enough else {"estimates": {}}),
        "cautions": cautions,
    }


def _print_replay(result: Replay, source: str, rows: list[dict[str, Any]]) -> None:
    def figure(interval: dict[str, float], sign: str = "") -> str:
        return f"{interval['value']:{sign}.5f} ({interval['low']:{sign}.5f} to {interval['high']:{sign}.5f})"

    print(f"Orders a slot, with 95% intervals, from {result.slots:,} of {result.logged:,} {source} slots.")
    print(f"{'as logged':24}{figure(asdict(result.observed))}")
    for row in rows:
        print(f"\n{row['policy']}: effective sample size {row['effective_sample_size']:,.1f}, {row['orders']:,} orders")
        for method, estimate in row["estimates"].items():
            kept = f", keeping {row['kept']:,} slots" if method == "replay" else ""
            print(f"  {_METHODS[method]:22}{figure(estimate)}{kept}")
        if row["gain"]:
            print(f"  {'gain':22}{figure(row['gain'], '+')} over {rows[0]['policy']}")
        for line in row["cautions"] if row["estimates"] else ["Too little data."]:
            print(f"  {line}")
