"""Makes raw_NAME for each table: finds the pieces, surveys them, settles how to read them, and has them typed."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import pyarrow as pa

from firstbite.config import Settings, TableMapping
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, NotReadyError, RejectedError, StoreError, UsageError
from firstbite.ingest.cache import cache_key, cached, prune_cache
from firstbite.ingest.files import SUFFIXES, find_files
from firstbite.ingest.pieces import Piece, pieces_of
from firstbite.ingest.survey import Decisions, Survey, settle, survey
from firstbite.ingest.tables import CITIES, ORDERS, STARTER_LISTS, TABLES, Table
from firstbite.ingest.values import Normaliser, raw_schema
from firstbite.store.files import Files

Keyed = tuple[str, Piece]  # With the key of its entry in the cache.


@dataclass
class _Plan:
    table: Table
    mapping: TableMapping
    pieces: list[Piece] = field(default_factory=list)
    faults: list[FirstbiteError] = field(default_factory=list)
    decisions: Decisions = field(default_factory=Decisions)


def load_raw(
    engine: Engine,
    source: Files,
    settings: Settings,
    day: date,
    tables: Sequence[Table],
    cache: Files | None,
    forgotten: frozenset[str],
) -> None:
    if not source.names(""):
        raise NotReadyError(
            f"The input folder {source.root} does not exist or is empty. Check --input, or wait for the export."
        )
    plans = {table.name: _find(source, table, settings.tables.get(table.name, TableMapping())) for table in tables}
    used = _settle(engine, list(plans.values()), cache)

    def load(plan: _Plan) -> None:
        name, schema, zone = f"raw_{plan.table.name}", raw_schema(plan.table), settings.input.timezone
        if plan.faults:
            rows = [{"file": plan.table.name, "line": 0, "problem": str(fault)} for fault in plan.faults]
            engine.register(name, pa.Table.from_pylist(rows, schema))
            return
        left_out = forgotten if plan.table.is_personal else frozenset()
        settled = hashlib.sha256(" ".join(sorted(left_out)).encode()).hexdigest(), plan.decisions, zone
        keyed = [(cache_key(piece, *settled), piece) for piece in plan.pieces]
        engine.load(name, schema, partial(_typed, cache, Normaliser(plan.decisions, zone, left_out)), keyed)
        used.extend(key for key, _ in keyed)

    load(plans[CITIES.name])
    for plan in plans.values():
        is_needed = plan.table.required and not plan.pieces and not (plan.table is ORDERS and _is_early(engine, day))
        if is_needed or (plan.mapping.file and not plan.pieces):
            plan.faults.append(_missing(source, plan))
    # The launch team's sheet must never stop a night. Its faults become rows, which are reported as mistakes.
    if faults := [fault for plan in plans.values() if plan.table is not STARTER_LISTS for fault in plan.faults]:
        worst = min(faults, key=lambda fault: fault.exit_code)
        raise type(worst)("\n".join(dict.fromkeys(map(str, faults))))
    for plan in plans.values():
        if plan.table is not CITIES:
            load(plan)
    if cache and len(tables) == len(TABLES):
        with suppress(StoreError):  # The next run tries again.
            prune_cache(cache, used)


def _find(source: Files, table: Table, mapping: TableMapping) -> _Plan:
    plan, names = _Plan(table, mapping), [column.name for column in table.columns]
    if unknown := sorted({*mapping.columns, *mapping.constants, *mapping.values} - set(names)):
        plan.faults.append(
            UsageError(f"[tables.{table.name}] maps {', '.join(unknown)}; its columns are {', '.join(names)}.")
        )
    for path, stamp in find_files(source, table, mapping).items():
        plan.pieces += pieces_of(source, table, mapping, path, stamp)
    return plan


def _settle(engine: Engine, plans: Sequence[_Plan], cache: Files | None) -> list[str]:
    """Gives each plan its decisions or its faults, and returns the keys of the surveys."""
    keyed = [(cache_key(piece), piece) for plan in plans for piece in plan.pieces]
    results = iter(engine.map(partial(_surveyed, cache), keyed))
    for plan in plans:
        found = [next(results) for _ in plan.pieces]
        plan.faults += [one for one in found if isinstance(one, FirstbiteError)]
        try:
            plan.decisions = settle([one for one in found if isinstance(one, Survey)], plan.table, plan.mapping)
        except RejectedError as error:
            plan.faults.append(error)
    return [key for key, _ in keyed]


def _surveyed(cache: Files | None, keyed: Keyed) -> Survey | FirstbiteError:
    key, piece = keyed
    try:
        (data,) = cached(cache, key, lambda: [survey(piece).model_dump_json().encode()])
    except RejectedError as error:
        return error
    return Survey.model_validate_json(data)


def _typed(cache: Files | None, normaliser: Normaliser, keyed: Keyed) -> Iterator[bytes]:
    key, piece = keyed
    return cached(cache, key, lambda: normaliser.chunks(piece))


def _is_early(engine: Engine, day: date) -> bool:
    """Before the first launch there is no orders export to wait for."""
    first = engine.rows("SELECT min(launch_date) AS launch_date FROM raw_cities")[0]["launch_date"]
    return bool(first and first > day)


def _missing(source: Files, plan: _Plan) -> NotReadyError:
    name = plan.table.name
    wanted = plan.mapping.file or f"{name}{', '.join(SUFFIXES)} or a folder {name}/"
    return NotReadyError(f"{source.root} has no {name} table. Put {wanted} there, or wait for the export.")
