"""Commits each release that passed. A blocked city keeps its release, and still learns of closures."""

from firstbite.assemble.closures import closures
from firstbite.errors import NotReadyError, StoreError
from firstbite.night import Night
from firstbite.store.city_log import CityLog
from firstbite.store.forgotten import forgotten
from firstbite.store.releases import verify
from firstbite.store.runs import CityOutcome, Failure

TITLE = "Publish"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    for city, outcome in night.record.cities.items():
        try:
            _publish(night, city, outcome)
        except StoreError as error:
            outcome.failures.append(Failure(check="store", message=str(error)))


def _publish(night: Night, city: str, outcome: CityOutcome) -> None:
    log = CityLog(night.files, city)
    entry = log.newest()
    closed = closures(night.files, entry, night.restaurants.get(city, []), is_sound=not outcome.blocking)
    if outcome.blocking:
        entry = entry and log.close(closed, night.day)
    else:
        if forgotten(night.files) != night.forgotten:
            raise NotReadyError("Someone was forgotten after this run read its input. Run it again from the start.")
        staged = night.staged[city]
        verify(night.files, staged)  # A file that changed after the gate stops here.
        overridden = ", ".join(failure.check for failure in outcome.failures)
        entry = log.publish(staged, closed, night.settings.store.keep_releases, overridden and f"overrode {overridden}")
        outcome.release_id = staged.release_id
        is_live = entry.live.release_id == staged.release_id
        outcome.result = "live" if is_live else "stored" if entry.live.date > night.day else "held"
    outcome.live_release_id = entry.live.release_id if entry else None
