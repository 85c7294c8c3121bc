"""The commands that rank."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, TextIO

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.errors import FirstbiteError, UsageError
from firstbite.store.locations import open_files

commands = typer.Typer()

MAX_REQUEST_CHARACTERS = 5_000_000


@commands.command()
def rank(
    store: options.Store,
    requests: Annotated[
        typer.FileText,
        typer.Argument(encoding="utf-8-sig", errors="surrogateescape", help="JSON Lines, or - for standard input."),
    ],
    top: Annotated[int, typer.Option(min=1, max=1000, help="The length of a feed.")] = 10,
    no_explore: Annotated[bool, typer.Option("--no-explore", help="No exploration and no random slice.")] = False,
    day: options.OptionalDate = None,
    impressions: Annotated[Path | None, typer.Option(help="Also write the rows to log, as JSON Lines.")] = None,
    _config: options.UnusedConfig = None,
) -> None:
    """Print one feed a line, or a home screen for a request with `shelves`. A bad request does not stop the others."""
    from firstbite.client import Client, parse_request
    from firstbite.store.city_log import require_cities

    require_cities(open_files(store))
    client, exit_code = Client(store, date=day), 0
    with ExitStack() as stack:
        try:
            log = stack.enter_context(impressions.open("w", encoding="utf-8")) if impressions else None
        except OSError as error:
            raise UsageError(f"Cannot write {impressions}: {error.strerror}.") from None
        for number, line in enumerate(_lines(requests), start=1):
            if len(line) <= MAX_REQUEST_CHARACTERS and not line.strip():
                continue
            try:
                request = parse_request(_parse(line))
                feed = (client.home if request.shelves else client.feed)(request, top, explore=not no_explore)
            except FirstbiteError as error:
                progress.say(f"Error: line {number}: {error}")
                exit_code = max(exit_code, error.exit_code)
                continue
            print(json.dumps(feed))
            if log:
                log.writelines(f"{json.dumps(row)}\n" for row in client.impressions(request, feed))
    raise typer.Exit(exit_code)


def _lines(file: TextIO) -> Iterator[str]:
    """Of a line that is too long, only enough to tell is kept, so that a file with no line ends cannot fill memory."""
    while line := file.readline(MAX_REQUEST_CHARACTERS + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(MAX_REQUEST_CHARACTERS)
        yield line.removesuffix("\n")


def _parse(line: str) -> dict[str, object]:
    if len(line) > MAX_REQUEST_CHARACTERS:
        raise UsageError(f"The request is over {MAX_REQUEST_CHARACTERS:,} characters long. Write one request a line.")
    try:
        request: dict[str, object] = json.loads(line.encode())
    except UnicodeError:
        raise UsageError("The line is not in UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The line is not JSON ({error}). Write one request object a line.") from None
    return request
