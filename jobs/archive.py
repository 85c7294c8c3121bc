"""Makes the clean tables live in the lake, and prunes the store."""

from firstbite.errors import StoreError
from firstbite.ingest.archive import archive_tables
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import Archived, CleanTables, Published
from firstbite.store.forgotten import forgotten
from firstbite.store.lake.migrate import migrate
from firstbite.store.prune import prune


@job("Store the tables", "city", runs_when_blocked=True)
def archive(context: RunContext, clean: CleanTables, _: Published) -> Archived:
    # Neither input that was blocked nor a rerun of an earlier date may replace the stored tables.
    current = [city for city, outcome in context.record.cities.items() if outcome.result in ("live", "held")]
    if current and forgotten(context.store) != context.forgotten:
        context.note("Someone was forgotten just now, so the stored tables are not up to date until the next run.")
    elif current and context.keeps_tables:
        migrate(context.store)
        archive_tables(context.engine, context.store, current, clean.logs)
    if not context.options.cities:  # Runs of one city would each do all of it. Housekeeping prunes for them.
        try:
            prune(context.store)
        except StoreError as error:
            context.note(f"Nothing was pruned. {error}")
    return Archived()
