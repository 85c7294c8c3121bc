"""Commits each release that passed. A blocked city keeps its release, and still learns of closures."""

from collections.abc import Sequence
from datetime import datetime

from firstbite.assemble.closures import closures, credible_closures, temporary_closures
from firstbite.errors import NotReadyError, StoreError
from firstbite.gates.overrides import remember_overrides
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    GatedReleases,
    Published,
    StagedReleases,
)
from firstbite.store.city_log import CityLog
from firstbite.store.forgotten import forgotten
from firstbite.store.formats import LogEntry, ReleaseRef, Restaurant
from firstbite.store.releases import verify
from firstbite.store.runs import Failure

_MEANT = "release.restaurants_lost"


@job("Publish", "city", runs_when_blocked=True)
def publish(context: RunContext, clean: CleanTables, staged: StagedReleases, _: GatedReleases) -> Published:
    for city, outcome in context.record.cities.items():
        try:
            _publish(context, city, clean.restaurants.get(city, []), staged.releases.get(city))
        except StoreError as error:
            outcome.failures.append(Failure(check="store", message=str(error)))
    return Published()


def _publish(context: RunContext, city: str, restaurants: Sequence[Restaurant], staged: ReleaseRef | None) -> None:
    log, outcome = CityLog(context.store, city), context.record.cities[city]
    entry = log.newest()
    closed = closures(context.store, entry, restaurants)
    temporary = temporary_closures(context.engine, city, context.day)
    if outcome.blocking or not staged:
        entry = entry and log.close(_to_believe(context, city, entry, closed), context.day, temporary)
    else:
        if forgotten(context.store) != context.forgotten:
            raise NotReadyError("Someone was forgotten after this run read its input. Run it again from the start.")
        verify(context.store, staged)  # A file that changed after the gate stops here.
        checks = list(dict.fromkeys(failure.check for failure in outcome.failures))
        remember_overrides(context.store, city, context.day, checks)
        overridden = ", ".join(checks)
        entry = log.publish(
            staged, closed, context.settings.store.keep_releases, overridden and f"overrode {overridden}", temporary
        )
        outcome.release_id = staged.release_id
        is_live = entry.live.release_id == staged.release_id
        outcome.result = "live" if is_live else "stored" if entry.live.date > context.day else "held"
    outcome.live_release_id = entry.live.release_id if entry else None


def _to_believe(context: RunContext, city: str, entry: LogEntry, claimed: dict[str, datetime]) -> dict[str, datetime]:
    if _MEANT in context.options.overrides or context.day < entry.live.date:
        return claimed
    context.engine.build("gates/still_trading")
    still_trading = {row["restaurant_id"] for row in context.engine.rows("SELECT restaurant_id FROM still_trading")}
    believed, held_back = credible_closures(context.store, entry, claimed, still_trading)
    if held_back:
        context.warn(
            city,
            f"{held_back:,} closure(s) were kept from the live feeds. That is too many to take from input that failed "
            f"its gate. Check closed_at and that the export is whole. If they are real, use --override {_MEANT}.",
        )
    return believed
