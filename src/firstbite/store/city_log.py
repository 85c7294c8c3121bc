"""What may happen to a city's live release. Each change is one new entry in the city's log."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import unquote

from firstbite.errors import NotReadyError, StoreError, UsageError
from firstbite.store.files import Files, city_key, folder_name
from firstbite.store.formats import LogEntry, ReleaseRef
from firstbite.store.log import Head, Log
from firstbite.store.log_entries import (
    Spans,
    fallbacks,
    joined,
    merged,
    newest_first,
    release_of,
    rolled_back,
    salvaged,
)
from firstbite.words import choose

__all__ = ["CityLog", "fallbacks", "newest_first", "published_cities", "release_of", "require_cities"]

logger = logging.getLogger("firstbite")
_FOLDER = "public/log"
_NEWEST_KEPT = 7  # However many old dates a backfill publishes, there is always something to roll back to.
_COPY = "a copy of the entry under another spelling of the city"


def published_cities(files: Files) -> list[str]:
    """Each city once, as its log spells it. Compare names by `city_key`."""
    names = [unquote(name) for name in files.names(_FOLDER) if files.names(f"{_FOLDER}/{name}")]
    return sorted({city_key(name): name for name in reversed(names)}.values())


def require_cities(files: Files) -> list[str]:
    if cities := published_cities(files):
        return cities
    raise NotReadyError(f"{files.root} holds no release. Check the path, or publish one with `firstbite run`.")


class _Spelling(Log[LogEntry]):
    """The log in one folder."""

    def __init__(self, files: Files, name: str) -> None:
        super().__init__(files, f"{_FOLDER}/{name}", LogEntry)

    def _salvage(self, before: LogEntry | None, fields: dict[str, Any]) -> LogEntry | None:
        return before and salvaged(before, fields)


class CityLog(_Spelling):
    """A city keeps the log that it first published to, however the calendar comes to spell its name.

    Version 0.1 began a log for each spelling. The first of those takes in the others' state, and they then get a copy
    of each entry, since a feed service may be following any of them.
    """

    def __init__(self, files: Files, city: str) -> None:
        names = [name for name in files.names(_FOLDER) if city_key(unquote(name)) == city_key(city)]
        if len(names) > 1:
            names = [name for name in names if files.names(f"{_FOLDER}/{name}")]
        super().__init__(files, names[0] if names else folder_name(city))
        self.city, self._others = city, [_Spelling(files, name) for name in names[1:]]

    @classmethod
    def find(cls, files: Files, city: str) -> CityLog:
        """The log of a city that has been published."""
        cities = {city_key(name): name for name in require_cities(files)}
        return cls(files, cities.get(city_key(city)) or choose(city, cities.values(), "The store"))

    def read(self) -> Head[LogEntry]:
        others = [other.read() for other in self._others]
        head = super().read()
        if apart := [other.entry for other in others if other.entry and other.entry.note != _COPY]:
            head = head._replace(entry=merged([head.entry, *apart] if head.entry else apart), is_stored=False)
        return head._replace(damage=next((candidate.damage for candidate in (head, *others) if candidate.damage), None))

    def commit(self, decide: Callable[[LogEntry | None], LogEntry]) -> LogEntry:
        damage = self.read().damage
        entry = super().commit(decide)
        if damage:
            blocked = ", ".join(entry.blocked) or "nothing"
            message = "A damaged entry in the log of %s was replaced. Check that this is right: %s is blocked, and %s."
            logger.warning(message, self.city, blocked, "it is held" if entry.held else "it is not held")
        for other in self._others:
            other.commit(self._copy)
        return entry

    def _copy(self, last_copy: LogEntry | None) -> LogEntry:
        # Read after the last copy was, so that a slower writer cannot put an older state after a newer one.
        copy = self._existing(super().read().entry).model_copy(update={"note": _COPY})
        return last_copy if last_copy is not None and last_copy == copy else copy

    def current(self) -> LogEntry:
        head = self.read()
        if head.damage and not head.entry:
            raise StoreError(head.damage)
        return self._existing(head.entry)

    def publish(
        self,
        release: ReleaseRef,
        closures: Mapping[str, datetime],
        keep: int,
        note: str = "",
        temporary: Spans | None = None,
    ) -> LogEntry:
        """Records the release. It goes live unless the city is held or a later date is live."""

        def decide(entry: LogEntry | None) -> LogEntry:
            if entry is None:
                first: dict[str, object] = {"live": release, "releases": [release], "closures": closures, "note": note}
                first["temporary_closures"] = joined(temporary or {})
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
                city=self.city if is_current else entry.city,
                live=live,
                releases=[kept for kept in releases if kept in spared],
                closures=dict(closures) if is_current else entry.closures,
                temporary_closures=joined(temporary or {}) if is_current else entry.temporary_closures,
            )

        return self.commit(decide)

    def close(self, closures: Mapping[str, datetime], day: date, temporary: Spans | None = None) -> LogEntry:
        """Adds closures without a release. Input that failed its gate may close restaurants but never reopen one."""

        def changes(entry: LogEntry) -> dict[str, Any]:
            spans = joined(entry.temporary_closures, temporary or {})
            return (
                {"closures": {**entry.closures, **closures}, "temporary_closures": spans}
                if day >= entry.live.date
                else {}
            )

        return self._change("closures", changes)

    def rollback(self) -> LogEntry:
        def changes(entry: LogEntry) -> dict[str, Any]:
            if not fallbacks(entry):
                raise UsageError(f"{self.city} has no release before {entry.live.release_id} to go back to.")
            return rolled_back(entry)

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
            distinct = {release.release_id: release for release in successors.values()} | {live.release_id: live}
            return {"live": live, "releases": list(distinct.values())}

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
