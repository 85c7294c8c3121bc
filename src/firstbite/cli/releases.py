"""The commands that change what is live in the store, or delete from it."""

import re
from contextlib import suppress
from typing import Annotated

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.errors import StoreError, UnreachableError, UsageError
from firstbite.store import prune as pruning
from firstbite.store.city_log import CityLog, require_cities
from firstbite.store.files import Files
from firstbite.store.forgotten import add_forgotten, forgotten, key_bare_digests
from firstbite.store.locations import open_files
from firstbite.store.model_log import ModelLog
from firstbite.store.releases import read_manifest, read_restaurants
from firstbite.store.restaurants import identify

commands = typer.Typer()
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)

Restaurant = Annotated[str, typer.Option("--restaurant", help="The restaurant's id, or its name in the live release.")]


@commands.command()
def rollback(store: options.Store, city: options.City, _config: options.UnusedConfig = None) -> None:
    """Go back one release, and hold there until `resume`."""
    entry = CityLog.find(open_files(store), city).rollback()
    print(f"{entry.city}: {entry.live.release_id} is live, and held until `firstbite resume`")


@commands.command()
def resume(store: options.Store, city: options.City, _config: options.UnusedConfig = None) -> None:
    """Lift a hold. The newest release that was not rolled back goes live."""
    entry = CityLog.find(open_files(store), city).resume()
    print(f"{entry.city}: {entry.live.release_id} is live, and new releases go live again")


@commands.command()
def block(
    store: options.Store, city: options.City, restaurant: Restaurant, _config: options.UnusedConfig = None
) -> None:
    """Take a restaurant out of all feeds now."""
    files = open_files(store)
    log = CityLog.find(files, city)
    restaurant_id = _live_id(files, log, restaurant)
    # An id that the release lacks is blocked all the same, since it may be in tomorrow's.
    log.block(restaurant_id or restaurant.strip())
    print(f"{log.city}: {restaurant_id or restaurant} is blocked")
    if not restaurant_id:
        progress.say(f"Warning: the live release shows no restaurant with the id or name {restaurant!r}. Check it.")


@commands.command()
def unblock(
    store: options.Store, city: options.City, restaurant: Restaurant, _config: options.UnusedConfig = None
) -> None:
    """Let a blocked restaurant back into feeds."""
    files = open_files(store)
    log = CityLog.find(files, city)
    blocked, restaurant_id = log.current().blocked, restaurant.strip()
    if restaurant_id not in blocked:
        restaurant_id = _live_id(files, log, restaurant) or restaurant_id
    log.unblock(restaurant_id)
    print(f"{log.city}: {restaurant_id} {'is no longer' if restaurant_id in blocked else 'was not'} blocked")


def _live_id(files: Files, log: CityLog, written: str) -> str | None:
    """The id of the live restaurant with that id or name."""
    with suppress(StoreError):  # A damaged release must not keep anyone from blocking by id.
        return identify(written, read_restaurants(files, read_manifest(files, log.current().live)).values())
    return None


@commands.command()
def forget(
    store: options.Store,
    user: Annotated[list[str], typer.Option("--user", help="The person's user_id. May be repeated.")],
    log: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Also erase them from what `serve --log` wrote there.")
    ] = None,
    _config: options.UnusedConfig = None,
) -> None:
    """Remove a person from the store for good. Later runs skip their rows in the input."""
    from firstbite.serve.event_log import EventLog
    from firstbite.store.erase import erase
    from firstbite.store.scratch_places import delete_abandoned_scratch

    files = open_files(store)
    if not files.names("public") and not files.names("private"):
        require_cities(files)
    if not all(user_id.strip() for user_id in user):
        raise UsageError("--user is empty. Give the person's user_id.")
    events = EventLog(open_files(log)) if log else None
    if events and not events.exists():
        raise UsageError(f"No service has logged to {log}. Give --log as `firstbite serve` has it.")
    user_ids = [user_id.strip() for user_id in user]
    # A UUID is the same in either letter case, and the users table and the logs may differ in that.
    user_ids += [other for uuid in filter(_UUID.fullmatch, user_ids) for other in (uuid.lower(), uuid.upper())]
    for user_id in user_ids:
        add_forgotten(files, user_id)
    key_bare_digests(files)
    delete_abandoned_scratch(files)
    try:
        erased = erase(files, user_ids)
        if events:  # Only now are the guest ids that are linked to them marked too.
            print(f"{events.erase(forgotten(files)):,} rows left the service's log.")
    except (StoreError, UnreachableError) as error:
        raise type(error)(f"{error} They are not forgotten yet: run `firstbite forget` again.") from error
    if erased.unreadable:
        raise StoreError(
            f"These files are damaged, and may still hold them: {', '.join(map(files.where, erased.unreadable))}. "
            "Restore each from a backup, or delete it. Then run `firstbite forget` again."
        )
    print(f"Forgotten: {erased.table_rows:,} rows left the tables, and {erased.releases:,} releases were replaced.")
    if erased.damaged:
        damaged = ", ".join(sorted(erased.damaged))
        progress.say(f"Warning: these releases were damaged, and have no successor: {damaged}.")
    elif not erased.table_rows and not erased.releases:
        progress.say("Warning: the store held nothing about them. Check the id, unless they were forgotten before.")


@commands.command()
def repair(store: options.Store, _config: options.UnusedConfig = None) -> None:
    """Write a whole log entry after each damaged one, from what can still be read."""
    files = open_files(store)
    for city in require_cities(files):
        log = CityLog(files, city)
        entry = log.repair() or log.current()
        held, blocked = ", held" * entry.held, ", ".join(entry.blocked) or "nothing"
        print(f"{entry.city}: {entry.live.release_id} is live{held}; blocked: {blocked}")
    ModelLog(files).repair()


@commands.command()
def prune(
    store: options.Store,
    grace_hours: Annotated[
        float, typer.Option(min=0, help="Spare anything newer: a run in progress may be about to publish it.")
    ] = pruning.GRACE_HOURS,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List, and delete nothing.")] = False,
    _config: options.UnusedConfig = None,
) -> None:
    """Delete the releases, models and run records that nothing refers to. Each run does this too."""
    files = open_files(store)
    require_cities(files)
    paths = pruning.prune(files, grace_hours, dry_run=dry_run)
    print(*paths, f"{len(paths)} {'would be ' * dry_run}deleted", sep="\n")
