"""What may happen to a city's live release. Each change is one new entry in the city's log."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import unquote

from firstbite.errors import NotReadyError, UsageError
from firstbite.store.files import Files, folder_name
from firstbite.store.formats import LogEntry, ReleaseRef
from firstbite.store.log import Log
from firstbite.words import choose

_FOLDER = "public/log"
_NEWEST_KEPT = 7  # However many old dates a backfill publishes, there is always something to roll back to.


def published_cities(files: Files) -> list[str]:
    return [unquote(name) for name in files.names(_FOLDER) if files.names(f"{_FOLDER}/{name}")]


def require_cities(files: Files) -> list[str]:
    if cities := published_cities(files):
        return cities
    raise NotReadyError(f"{files.root} holds no release. Check the path, or publish one with `firstbite run`.")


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


class CityLog(Log[LogEntry]):
    def __init__(self, files: Files, city: str) -> None:
        super().__init__(files, f"{_FOLDER}/{folder_name(city)}", LogEntry)
        self.city = city

    @classmethod
    def find(cls, files: Files, city: str) -> CityLog:
        """The log of a city that has been published, whatever the letter case of its name."""
        return cls(files, choose(city, require_cities(files), "The store"))

    def current(self) -> LogEntry:
        return self._existing(self.newest())

    def publish(self, release: ReleaseRef, closures: Mapping[str, datetime], keep: int, note: str = "") -> LogEntry:
        """Records the release. It goes live unless the city is held or a later date is live."""

        def decide(entry: LogEntry | None) -> LogEntry:
            if entry is None:
                first = {"live": release, "releases": [release], "closures": closures, "note": note}
                return LogEntry.model_validate({"city": self.city, "action": "publish", "at": _now(), **first})
            is_current = release.date >= entry.live.date
            live = release if is_current and not entry.held else entry.live
            same = [kept for kept in entry.releases if kept.release_id == release.release_id]
            releases = [kept for kept in entry.releases if kept not in same]
            # A retry must not clear the mark that a rollback left.
            releases.append(same[0] if same and live != release else release)
            changed = _changed(entry, "publish", note, live=live, releases=releases)
            spared = {live, *fallbacks(changed)[:1], *newest_first(releases)[:_NEWEST_KEPT], *releases[-keep:]}
            return _changed(
                entry,
                "publish",
                note,
                live=live,
                releases=[kept for kept in releases if kept in spared],
                closures=dict(closures) if is_current else entry.closures,
            )

        return self.commit(decide)

    def close(self, closures: Mapping[str, datetime], day: date) -> LogEntry:
        """Adds closures without a release. Input that failed its gate may close restaurants but never reopen one."""
        return self._change(
            "closures", lambda entry: {"closures": {**entry.closures, **closures}} if day >= entry.live.date else {}
        )

    def rollback(self) -> LogEntry:
        def changes(entry: LogEntry) -> dict[str, Any]:
            if not fallbacks(entry):
                raise UsageError(f"{self.city} has no release before {entry.live.release_id} to go back to.")
            marked = entry.live.model_copy(update={"rolled_back": True})
            releases = [marked if release == entry.live else release for release in entry.releases]
            return {"live": fallbacks(entry)[0], "held": True, "releases": releases}

        return self._change("rollback", changes)

    def resume(self) -> LogEntry:
        """Lifts the hold. The newest release that was not rolled back goes live."""

        def changes(entry: LogEntry) -> dict[str, Any]:
            best = next(release for release in newest_first(entry.releases) if not release.rolled_back)
            return {"live": best, "held": False}

        return self._change("resume", changes)

    def block(self, restaurant: str) -> LogEntry:
        return self._change("block", lambda entry: {"blocked": sorted({*entry.blocked, restaurant})})

    def unblock(self, restaurant: str) -> LogEntry:
        return self._change("unblock", lambda entry: {"blocked": sorted({*entry.blocked} - {restaurant})})

    def replace(self, successor: Callable[[ReleaseRef], ReleaseRef]) -> LogEntry:
        """Puts each release's successor in its place. Holds, blocks and the marks of rollbacks stay."""

        def changes(entry: LogEntry) -> dict[str, Any]:
            successors = {release.release_id: successor(release) for release in entry.releases}
            live = successors[entry.live.release_id]
            # Two releases that differed in one person alone have the same successor.
            merged = {release.release_id: release for release in successors.values()} | {live.release_id: live}
            return {"live": live, "releases": list(merged.values())}

        return self._change("publish", changes, "erased a person")

    def _change(self, action: str, changes: Callable[[LogEntry], dict[str, Any]], note: str = "") -> LogEntry:
        return self.commit(lambda newest: _changed(entry := self._existing(newest), action, note, **changes(entry)))

    def _existing(self, entry: LogEntry | None) -> LogEntry:
        if entry is None:
            raise NotReadyError(f"{self.city} has no release yet. Publish one with `firstbite run`.")
        return entry


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _changed(entry: LogEntry, action: str, note: str, **changes: Any) -> LogEntry:
    """The same entry where nothing changes, so that a retry writes nothing."""
    if all(getattr(entry, name) == value for name, value in changes.items()):
        return entry
    return entry.model_copy(update={**changes, "action": action, "note": note, "at": _now()})
