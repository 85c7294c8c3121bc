"""Keeps the clean tables, and prunes the store."""

from firstbite.errors import CacheLostError, StoreError
from firstbite.ingest.archive import archive_tables
from firstbite.night import Night
from firstbite.store.prune import prune

TITLE = "Store the tables"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    # Neither input that was blocked nor a rerun of an earlier date may replace the stored tables.
    if current := [city for city, outcome in night.record.cities.items() if outcome.result in ("live", "held")]:
        try:
            archive_tables(night.engine, night.files, current, night.kept_days or [])
        except CacheLostError:  # As when someone is forgotten just now. The release is live and sound.
            night.note("The cache lost a file, so the stored tables are not up to date until the next run.")
    if not night.asked.cities:  # Runs of one city would each do all of it. Housekeeping prunes for them.
        try:
            prune(night.files)
        except StoreError as error:
            night.note(f"Nothing was pruned. {error}")
