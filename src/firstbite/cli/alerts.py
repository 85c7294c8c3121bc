"""The command that sends alerts."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.errors import FirstbiteError, NotReadyError, UsageError
from firstbite.store.locations import open_files

if TYPE_CHECKING:
    from firstbite.alerts.settings import AlertSettings

commands = typer.Typer()


@commands.command()
def alerts(
    store: options.Store,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what is wrong now, and send nothing.")] = False,
    test: Annotated[bool, typer.Option("--test", help="Send one test message to every URL.")] = False,
    _config: options.UnusedConfig = None,
) -> None:
    """Send what is new or has cleared to FIRSTBITE_ALERT_URLS. Exits 4 if a message was not delivered."""
    from firstbite.alerts.conditions import conditions
    from firstbite.alerts.messages import due_messages
    from firstbite.alerts.sending import send_due
    from firstbite.alerts.settings import AlertSettings

    files, settings, now = open_files(store), AlertSettings.from_environment(), datetime.now(UTC)
    if dry_run:
        for message in due_messages(conditions(files, settings, now), ("data", "launch"), {}):
            print(f"== {message.title}\n{message.body}\n")
    elif not settings.has_urls:
        remedy = "FIRSTBITE_ALERT_URLS is not set, so nothing was sent. See docs/alerts.md."
        if test:
            raise UsageError(remedy)
        progress.say(remedy)
    elif test:
        _raise_any(_send_tests(settings))
    else:
        delivery = send_due(files, settings, now)
        print("\n".join(delivery.sent) or "Nothing was sent.")
        _raise_any(delivery.problems)


def _send_tests(settings: AlertSettings) -> list[FirstbiteError]:
    from firstbite.alerts.destinations import destinations

    places, errors = destinations(settings)
    problems: list[FirstbiteError] = [*errors]
    for place in places:
        if place.send("A test from firstbite", f"Alerts for the {' and '.join(place.teams)} team arrive here.", "info"):
            print(f"Sent to {place.label}")
        else:
            problems.append(NotReadyError(f"{place.label} did not take the test. Check its address and password."))
    return problems


def _raise_any(problems: list[FirstbiteError]) -> None:
    if problems:
        raise type(problems[0])(" ".join(map(str, problems)))
