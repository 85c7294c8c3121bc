"""Cleans the days of each log that the lake does not have in their current version, and stores them."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta

import pyarrow as pa
from pydantic import BaseModel

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.ingest.logs.batches import REFERENCE_TABLES, Batch, BatchCleaner
from firstbite.ingest.logs.cleaning import EVER, LOGS, Log, RawSplit
from firstbite.ingest.logs.history import lacking_days
from firstbite.ingest.logs.index import load_index
from firstbite.ingest.logs.plan import Plan
from firstbite.ingest.raw import RawInput
from firstbite.ingest.row_statuses import STORED
from firstbite.ingest.stored_tables import offer_table
from firstbite.store.files import Files
from firstbite.store.lake.ledger import CleanDay, Ledger
from firstbite.store.lake.parts import Part, StoredTable, sound_sizes


class CleanLogs(BaseModel):
    """The logs and their daily facts as this run sees them. None of it is live until it is archived."""

    tables: dict[str, StoredTable] = {}
    absorbed: list[Part] = []  # Live parts that the export lacked, and all of whose rows are in the new ones.


def clean_whole(engine: Engine, raw: RawInput, settings: Settings) -> None:
    """With no lake, every day is cleaned at once and stays in the engine."""
    for log in LOGS:
        _build_first_cities(engine, is_needed=log.name == "actions")
        log.clean(engine, raw.typed(log.table), *EVER, _window(settings))
        engine.view(f"ids_of_{log.name}", f"SELECT file, line, user_id, restaurant_id FROM typed_{log.name}")
        engine.view(f"all_row_statuses_of_{log.name}", f"SELECT * FROM row_statuses_of_{log.name}")


def clean_changes(
    engine: Engine, store: Files, raw: RawInput, settings: Settings, day: date, forgotten: frozenset[str]
) -> CleanLogs:
    clean, sizes, looked_up = CleanLogs(), sound_sizes(store), defaultdict[date, list[str]](list)
    for log in LOGS:
        file_splits: list[RawSplit] = list(raw.typed(log.table))
        _build_first_cities(engine, is_needed=log.name == "actions" and bool(file_splits))
        ledger = Ledger.read(store, log.name)
        known = {key: part for key, part in ledger.indexes.items() if sizes.get(part.path) == part.size}
        indexes = load_index(engine, store, log.table, file_splits, known)
        # A log that is no longer exported at all is no longer used.
        if stored := lacking_days(engine, store, log.table, settings.input, day) if file_splits else []:
            indexes = load_index(engine, store, log.table, file_splits := [*file_splits, *stored], known | indexes)

        plan = Plan(engine, log, settings, day, looked_up if log.looks_up else {})
        days = {
            kept.day: kept
            for version in plan.versions.values()
            if (kept := ledger.days.get(version)) and all(sizes.get(part.path) == part.size for part in kept.parts)
        }
        batches = {
            Batch(tuple(run), plan.file_splits(run, file_splits)): plan.rows(run)
            for run in plan.batches(days, engine.rows_at_once)
        }
        # With nothing to clean, an empty batch gives the tables' columns.
        work = BatchCleaner(store, log.name, _window(settings), {name: clean.tables[name] for name in log.looks_up})
        cleaned = engine.share_out(work, batches, REFERENCE_TABLES) or [work(engine, Batch((), ()))]
        days |= {kept.day: kept for batch in cleaned for kept in batch.days}
        Ledger.record(store, log.name, indexes, {plan.versions[kept.day]: kept for kept in days.values()}, forgotten)

        for kept in days.values():
            looked_up[kept.day] += [kept.checksum] * bool(kept.checksum)
        clean.tables |= _stored_tables(cleaned[0].schemas, days)
        _swap_in(engine, store, log, clean.tables)
        if stored:
            refused = (
                f"SELECT DISTINCT file FROM row_statuses_of_{log.name} WHERE row_status NOT IN ('kept', 'duplicate')"
            )
            incomplete = {row["file"] for row in engine.rows(f"{refused} AND file LIKE '{STORED}%'")}
            clean.absorbed += [file_split.part for file_split in stored if file_split.file not in incomplete]
    return clean


def _window(settings: Settings) -> timedelta:
    return timedelta(minutes=settings.input.attribution_minutes)


def _build_first_cities(engine: Engine, *, is_needed: bool) -> None:
    if is_needed:
        engine.build("clean/first_cities")
    else:
        engine.put("first_cities", {"user_id": str, "city": str}, [])


def _stored_tables(schemas: Mapping[str, pa.Schema], days: Mapping[date, CleanDay]) -> dict[str, StoredTable]:
    parts = sorted(part for kept in days.values() for part in kept.parts)
    return {name: StoredTable.of(schemas[name], [part for part in parts if part.table == name]) for name in schemas}


def _swap_in(engine: Engine, store: Files, log: Log, tables: Mapping[str, StoredTable]) -> None:
    """Puts every day's stored tables in place of the last batch's."""
    for name in ("cards", f"checked_{log.name}", f"raw_{log.name}"):
        engine.drop(name)
    for name in (*log.tables, *log.looks_up):
        offer_table(engine, store, name, tables[name])
    index = f"index_of_{log.name}"
    engine.view(f"ids_of_{log.name}", f"SELECT file, line, user_id, restaurant_id FROM {index} WHERE kind <> 'order'")
    engine.view(
        f"all_row_statuses_of_{log.name}",
        f"""
        SELECT city, day, is_undated, file, line, row_status, warning, n FROM row_statuses_of_{log.name}
        UNION ALL SELECT city, day, true, file, line, problem, NULL, 1 FROM {index} WHERE kind = 'undated'
        """,
    )
