"""Commits each release that passed. A blocked city keeps its release, and still learns of closures."""

from datetime import datetime

from firstbite.assemble.closures import closures, credible_closures
from firstbite.errors import NotReadyError, StoreError
from firstbite.gates.overrides import remember_overrides
from firstbite.night import Night
from firstbite.store.city_log import CityLog
from firstbite.store.forgotten import forgotten
from firstbite.store.formats import LogEntry
from firstbite.store.releases import verify
from firstbite.store.runs import CityOutcome, Failure

TITLE = "Publish"
NEEDS_A_PASSING_CITY = False

_MEANT = "release.restaurants_lost"


def run(night: Night) -> None:
    for city, outcome in night.record.cities.items():
        try:
            _publish(night, city, outcome)
        except StoreError as error:
            outcome.failures.append(Failure(check="store", message=str(error)))


def _publish(night: Night, city: str, outcome: CityOutcome) -> None:
    log = CityLog(night.files, city)
    entry = log.newest()
    closed = closures(night.files, entry, night.restaurants.get(city, []))
    if outcome.blocking:
        entry = entry and log.close(_to_believe(night, city, entry, closed), night.day)
    else:
        if forgotten(night.files) != night.forgotten:
            raise NotReadyError("Someone was forgotten after this run read its input. Run it again from the start.")
        staged = night.staged[city]
        verify(night.files, staged)  # A file that changed after the gate stops here.
        checks = list(dict.fromkeys(failure.check for failure in outcome.failures))
        remember_overrides(night.files, city, night.day, checks)
        overridden = ", ".join(checks)
        entry = log.publish(staged, closed, night.settings.store.keep_releases, overridden and f"overrode {overridden}")
        outcome.release_id = staged.release_id
        is_live = entry.live.release_id == staged.release_id
        outcome.result = "live" if is_live else "stored" if entry.live.date > night.day else "held"
    outcome.live_release_id = entry.live.release_id if entry else None


def _to_believe(night: Night, city: str, entry: LogEntry, claimed: dict[str, datetime]) -> dict[str, datetime]:
    if _MEANT in night.asked.overrides or night.day < entry.live.date:
        return claimed
    night.engine.build("gates/still_trading")
    still_trading = {row["restaurant_id"] for row in night.engine.rows("SELECT restaurant_id FROM still_trading")}
    believed, held_back = credible_closures(night.files, entry, claimed, still_trading)
    if held_back:
        night.warn(
            city,
            f"{held_back:,} closure(s) were kept from the live feeds. That is too many to take from input that failed "
            f"its gate. Check closed_at and that the export is whole. If they are real, use --override {_MEANT}.",
        )
    return believed
