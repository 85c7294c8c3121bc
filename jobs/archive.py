"""Keeps the clean tables, the rows set aside and the Data Docs, and prunes the store."""

from firstbite.errors import StoreError
from firstbite.ingest.archive import archive_tables, set_aside_rows
from firstbite.night import Night
from firstbite.store.prune import prune

TITLE = "Store the tables and the Data Docs"
NEEDS_A_PASSING_CITY = False


def run(night: Night) -> None:
    files, folder = night.files, night.record.folder
    files.write(f"{folder}/set_aside.parquet", set_aside_rows(night.engine))
    for path, data in night.judge.data_docs():
        files.write(f"{folder}/data_docs/{path}", data)
    # Neither input that was blocked nor a rerun of an earlier date may replace the stored tables.
    if current := [city for city, outcome in night.record.cities.items() if outcome.result in ("live", "held")]:
        archive_tables(night.engine, files, current)
    try:
        prune(files)
    except StoreError as error:
        night.note(f"Nothing was pruned. {error}")
