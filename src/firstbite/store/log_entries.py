"""What a city's log entries mean: the order of its releases, and its state after damage or a split."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from pydantic import ValidationError

from firstbite.errors import NotReadyError
from firstbite.store.formats import LogEntry, ReleaseRef

Spans = Mapping[str, Sequence[tuple[datetime, datetime]]]  # Each restaurant's temporary closures.


def joined(*parts: Spans) -> dict[str, list[tuple[datetime, datetime]]]:
    restaurants = sorted({restaurant for part in parts for restaurant in part})
    return {name: sorted({span for part in parts for span in part.get(name, ())}) for name in restaurants}


def newest_first(releases: list[ReleaseRef]) -> list[ReleaseRef]:
    """By date, and within a date the one published last."""
    return sorted(releases, key=lambda release: release.date)[::-1]


def fallbacks(entry: LogEntry) -> list[ReleaseRef]:
    """The releases behind the live one, nearest first."""
    ordered = newest_first(entry.releases)
    return [release for release in ordered[ordered.index(entry.live) + 1 :] if not release.rolled_back]


def release_of(entry: LogEntry, day: date) -> ReleaseRef:
    if entry.live.date == day:
        return entry.live
    for release in sorted(newest_first(entry.releases), key=lambda release: release.rolled_back):
        if release.date == day:
            return release
    kept = sorted(release.date for release in entry.releases)
    raise NotReadyError(f"{entry.city} has no release for {day}; those kept run from {kept[0]} to {kept[-1]}.")


def rolled_back(entry: LogEntry) -> dict[str, Any]:
    """The changes that a rollback makes."""
    marked = entry.live.model_copy(update={"rolled_back": True})
    releases = [marked if release == entry.live else release for release in entry.releases]
    return {"live": fallbacks(entry)[0], "held": True, "releases": releases}


def merged(entries: Sequence[LogEntry]) -> LogEntry:
    """One state from the logs of several spellings of a city. A block, a hold or a rollback in any of them stays."""
    ordered = sorted(entries, key=lambda entry: (entry.live.date, entry.at))
    releases: dict[str, ReleaseRef] = {}
    for release in (release for entry in ordered for release in entry.releases):
        if release.rolled_back or release.release_id not in releases:
            releases[release.release_id] = release
    leader = max(reversed(ordered), key=lambda entry: entry.held)
    changes = {
        "live": leader.live,
        "held": leader.held,
        "blocked": sorted({restaurant for entry in ordered for restaurant in entry.blocked}),
        "closures": {restaurant: at for entry in ordered for restaurant, at in entry.closures.items()},
        "temporary_closures": joined(*(entry.temporary_closures for entry in ordered)),
        "releases": list((releases | {leader.live.release_id: leader.live}).values()),
    }
    return ordered[-1].model_copy(update=changes)


def salvaged(before: LogEntry, fields: dict[str, Any]) -> LogEntry:
    """`before`, with what a cut-off entry still says. The list of releases comes last, so most cuts spare the rest."""
    entry = before
    if fields.get("action") == "rollback" and fallbacks(before):
        entry = before.model_copy(update=rolled_back(before))
    state = entry.model_dump()
    whole = list(fields)[:-1]  # The last field may have been cut short.
    with suppress(ValidationError, TypeError):
        state |= {
            name: fields[name]
            for name in ("live", "held", "blocked", "closures", "temporary_closures")
            if name in whole
        }
        state["blocked"] = sorted({*state["blocked"], *fields.get("blocked", [])})
        entry = LogEntry.model_validate(state)
    releases = {release.release_id: release for release in (*entry.releases, entry.live)}
    return entry.model_copy(update={"releases": list(releases.values())})
