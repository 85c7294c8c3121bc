"""The commands that look at the store, and change nothing."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from firstbite.cli import options
from firstbite.errors import RejectedError, UsageError
from firstbite.store.city_log import CityLog, fallbacks, require_cities
from firstbite.store.diff import diff_releases
from firstbite.store.formats import LogEntry, ReleaseRef
from firstbite.store.locations import open_files
from firstbite.store.status import MAX_MODEL_DAYS, MAX_RELEASE_HOURS, Probe, store_status

commands = typer.Typer()

_DIFF_LINES = 15


@commands.command()
def status(
    store: options.Store,
    max_release_hours: Annotated[
        float,
        typer.Option(
            min=0,
            envvar="FIRSTBITE_MAX_RELEASE_HOURS",
            help="The most that may have passed since the end of a live release's day.",
        ),
    ] = MAX_RELEASE_HOURS,
    max_model_days: Annotated[
        int,
        typer.Option(
            min=0,
            envvar="FIRSTBITE_MAX_MODEL_DAYS",
            help="The most that may have passed since a live model's last day.",
        ),
    ] = MAX_MODEL_DAYS,
    as_json: options.Json = False,
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Print each city's gauges. Their alarms do not change the exit code.")
    ] = False,
    _config: options.UnusedConfig = None,
) -> None:
    """Show what is live in each city, and what is wrong. Exits 3 if a release is missing, too old or damaged."""
    files, probe = open_files(store), Probe(datetime.now(UTC), max_release_hours, max_model_days)
    if as_json and prometheus:
        raise UsageError("Choose one of --json and --prometheus.")
    if (cities := store_status(files, probe)) and prometheus:
        from firstbite.store.gauges import as_prometheus

        print(as_prometheus(cities, probe.now), end="")
        return
    if cities:
        _print_status(cities, as_json=as_json)
    require_cities(files)
    if alarms := [f"{city}: {alarm}" for city, state in cities.items() for alarm in state["alarms"]]:
        raise RejectedError(" ".join([*alarms[:5], "The runbook in docs/operating.md says what to do."]))


def _print_status(cities: dict[str, dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        # Scripts take every city under "cities" to be servable.
        live = {city: state for city, state in cities.items() if state["release_id"]}
        waiting = {city: state["problems"] for city, state in cities.items() if city not in live}
        print(json.dumps({"cities": live, "unpublished": waiting}, indent=2))
        return
    for city, state in cities.items():
        facts = [state["release_id"] or "no release"]
        if state["exploration_share"] is not None:
            facts += [f"{state['days_behind']} days behind", f"exploration {state['exploration_share']:.0%}"]
            facts.append(f"model {state['model_id']}")
        facts += ["HELD until `firstbite resume`"] * state["held"]
        facts += [f"blocked: {', '.join(blocked)}"] if (blocked := state.get("blocked_restaurants")) else []
        print(f"{city}: {', '.join(facts)}", *(f"  ! {problem}" for problem in state["problems"]), sep="\n")


@commands.command()
def diff(
    store: options.Store,
    city: options.City,
    old: Annotated[
        str | None, typer.Argument(help="A release id or date. Default: the one before the live one.")
    ] = None,
    new: Annotated[str | None, typer.Argument(help="A release id or date. Default: the live one.")] = None,
    as_json: options.Json = False,
    _config: options.UnusedConfig = None,
) -> None:
    """Show what changed between two releases."""
    files = open_files(store)
    entry = CityLog.find(files, city).current()
    if old is None and not fallbacks(entry):
        raise UsageError(f"{entry.city} has no release before the live one to compare it with.")
    difference = diff_releases(
        files, _named(entry, old) if old else fallbacks(entry)[0], _named(entry, new) if new else entry.live
    )
    if as_json:
        print(json.dumps(difference, indent=2))
        return
    print(f"{entry.city}: {difference['from']} -> {difference['to']}")
    for name, change in difference["changes"].items():
        print(f"{name}: {change['from']} -> {change['to']}")
    for kind in ("added", "removed", "edited"):
        if ids := difference[f"restaurants_{kind}"]:
            print(f"{len(ids)} restaurants {kind}: {', '.join(ids[:_DIFF_LINES])}{' ...' * (len(ids) > _DIFF_LINES)}")
    print(f"The top ten changed in {len(difference['lists_changed'])} of {difference['lists']} lists")
    for changed in difference["lists_changed"][:_DIFF_LINES]:
        moves = [f"+{restaurant}" for restaurant in changed["entered"]] + [
            f"-{restaurant}" for restaurant in changed["left"]
        ]
        which = f"{changed['area'] or 'whole city'}, {changed['meal']}, {changed['diet']}"
        print(f"  {which}: {' '.join(moves) or 'reordered'}")


def _named(entry: LogEntry, name: str) -> ReleaseRef:
    for release in reversed(entry.releases):
        if name in (release.release_id, str(release.date)):
            return release
    raise UsageError(f"{entry.city} has no release {name!r}. `firstbite status --json` lists those that are kept.")
