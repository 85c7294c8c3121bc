"""Input files to clean tables."""

from datetime import timedelta

from firstbite.errors import UsageError
from firstbite.ingest.fates import LATER, count_stored, set_aside_rows
from firstbite.ingest.load import load_input
from firstbite.night import Night
from firstbite.store.runs import CityOutcome, Failure
from firstbite.words import choose

TITLE = "Read the input"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    cache = night.files if night.has_store else None
    counts, night.kept_days = load_input(
        night.engine, night.input, night.settings, night.day, cache=cache, forgotten=night.forgotten
    )
    night.record.tables = counts
    for table, count in counts.items():
        if count.rows_in:
            night.note(f"{table}: {count}")
        for finding in count.reasons:
            night.note(f"  set aside: {finding}")
        for finding in count.warnings:
            night.note(f"  read as unknown: {finding}")
    for table in ("orders", "impressions", "actions"):
        if rows := count_stored(night.engine, table):
            night.note(f"{table}: {rows:,} earlier rows that the export no longer has were taken from the store.")
    if not counts["impressions"].kept:
        night.note(
            "There is no impression log, so popularity is not corrected for exposure or position, the ranker learns "
            "from orders alone, and exploration cannot learn from views."
        )

    has_later_orders = any(finding.reason == LATER for finding in counts["orders"].reasons)
    first_launch = min(city.launch_date for city in night.cities.values())
    if has_later_orders and not counts["orders"].kept and night.day < first_launch - timedelta(30):
        raise UsageError(f"--date {night.day} is before every order, and the first launch is on {first_launch}.")
    night.choose_cities(_calendar(night))
    if night.has_store:
        faulty = [table for table, count in counts.items() if any(one.reason != LATER for one in count.reasons)]
        night.files.write(f"{night.record.folder}/set_aside.parquet", set_aside_rows(night.engine, faulty))


def _calendar(night: Night) -> dict[str, CityOutcome]:
    outcomes = {name: CityOutcome() for name in night.cities}
    for row in night.engine.rows("SELECT * FROM checked_cities WHERE city IS NOT NULL ORDER BY city, file, line"):
        if row["city"].lower() not in map(str.lower, outcomes):
            failure = Failure(check="cities.unusable", message=f"{row['file']}, row {row['line']}: {row['fate']}.")
            outcomes[row["city"]] = CityOutcome(failures=[failure])
    for name in night.settings.cities:
        choose(name, outcomes, "The settings name a city, but the calendar")
    return outcomes
