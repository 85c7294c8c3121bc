"""Input files to clean tables."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from operator import itemgetter
from typing import Any

from firstbite.aggregate.catalogues import clean_cities, clean_restaurants
from firstbite.errors import UsageError
from firstbite.ingest.load import load_input
from firstbite.ingest.row_statuses import LATER, count_stored, set_aside_rows
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
)
from firstbite.store.files import city_key
from firstbite.store.launches import Launch, write_launches
from firstbite.store.runs import Failure
from firstbite.words import choose


@job("Read the input", "input")
def ingest(context: RunContext) -> CleanTables:
    store = context.store if context.keeps_tables else None
    counts, logs = load_input(
        context.engine, context.input, context.settings, context.day, store=store, forgotten=context.forgotten
    )
    context.record.tables = counts
    for table, count in counts.items():
        if count.rows_in:
            context.note(f"{table}: {count}")
        for finding in count.reasons:
            context.note(f"  set aside: {finding}")
        for finding in count.warnings:
            context.note(f"  read as unknown: {finding}")
    for table in ("orders", "impressions", "actions"):
        if rows := count_stored(context.engine, table):
            context.note(f"{table}: {rows:,} earlier rows that the export no longer has were taken from the store.")
    if not counts["impressions"].kept:
        context.note(
            "There is no impression log, so popularity is not corrected for exposure or position, the ranker learns "
            "from orders alone, and exploration cannot learn from views."
        )

    cities = clean_cities(context.engine, context.settings)
    has_later_orders = any(finding.reason == LATER for finding in counts["orders"].reasons)
    first_launch = min(city.launch_date for city in cities.values())
    if has_later_orders and not counts["orders"].kept and context.day < first_launch - timedelta(30):
        raise UsageError(f"--date {context.day} is before every order, and the first launch is on {first_launch}.")
    # Of a city's rows, the one that was kept comes last, and wins.
    calendar = context.engine.rows(
        "SELECT * FROM checked_cities WHERE city IS NOT NULL ORDER BY row_status = 'kept', line"
    )
    unusable = _unusable_cities(calendar, cities)
    for name in context.settings.cities:
        choose(name, [*cities, *unusable], "The settings name a city, but the calendar")
    for name in context.options.cities:  # Before the gates take their time.
        choose(name, [*cities, *unusable], "The calendar")
    if context.keeps_tables:
        faulty = [table for table, count in counts.items() if any(finding.reason != LATER for finding in count.reasons)]
        context.store.write(f"{context.record.folder}/set_aside.parquet", set_aside_rows(context.engine, faulty))
        launches = {city_key(row["city"]): Launch.model_validate(row) for row in calendar}
        write_launches(context.store, (launches[key] for key in sorted(launches)))
    restaurants = clean_restaurants(context.engine)
    return CleanTables(cities=cities, unusable_cities=unusable, restaurants=restaurants, logs=logs)


def _unusable_cities(calendar: Iterable[Mapping[str, Any]], cities: Iterable[str]) -> dict[str, Failure]:
    named, unusable = set(map(str.lower, cities)), {}
    for row in sorted(calendar, key=itemgetter("city", "file", "line")):
        if row["city"].lower() not in named:
            named.add(row["city"].lower())
            message = f"{row['file']}, row {row['line']}: {row['row_status']}."
            unusable[row["city"]] = Failure(check="cities.unusable", message=message)
    return unusable
