"""Finds each table's pieces, surveys them, settles how to read them, and has them typed into raw_NAME."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from firstbite import progress
from firstbite.config import Settings, TableMapping
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, NotReadyError, RejectedError, UsageError
from firstbite.ingest.cache import cache_key, cached
from firstbite.ingest.drift import lacking_columns, renamed_columns
from firstbite.ingest.files import SUFFIXES, find_files
from firstbite.ingest.pieces import Piece, pieces_of
from firstbite.ingest.strays import stray_files
from firstbite.ingest.survey import Decisions, Survey, settle, survey
from firstbite.ingest.tables import CITIES, IMPRESSIONS, ORDERS, RESTAURANTS, STARTER_LISTS, Table
from firstbite.ingest.values import Normaliser, raw_schema
from firstbite.store.files import Files
from firstbite.store.runs import Finding

Keyed = tuple[str, Piece]  # With the key of its entry in the cache.


@dataclass(frozen=True)
class TypedPiece:
    key: str  # A hash of all that its rows depend on.
    piece: Piece = field(compare=False)
    normaliser: Normaliser = field(compare=False)
    cache: Files | None = field(compare=False)

    def chunks(self) -> Iterator[bytes]:
        return cached(self.cache, self.key, partial(self.normaliser.chunks, self.piece))


@dataclass
class _Plan:
    table: Table
    mapping: TableMapping
    pieces: list[Piece] = field(default_factory=list)
    faults: list[FirstbiteError] = field(default_factory=list)
    unread: dict[str, FirstbiteError] = field(default_factory=dict)  # By file.
    decisions: Decisions = field(default_factory=Decisions)
    warnings: list[Finding] = field(default_factory=list)  # About whole files.


class RawInput:
    """Surveys the input at once. `faults` then has what keeps each table from being read whole.

    A bad file of one city's own is no fault of the table. It is listed in `unread_files`, which blocks that city.
    """

    def __init__(
        self,
        engine: Engine,
        source: Files,
        settings: Settings,
        day: date,
        tables: Sequence[Table],
        cache: Files | None = None,
        forgotten: frozenset[str] = frozenset(),
    ) -> None:
        if not source.names(""):
            raise NotReadyError(
                f"The input folder {source.root} does not exist or is empty. Check --input, or wait for the export."
            )
        self._engine, self._settings, self._cache, self._forgotten = engine, settings.input, cache, forgotten
        tables = [one.with_features(settings.features) if one is RESTAURANTS else one for one in tables]
        self._plans = {one.name: _find(source, one, settings.tables.get(one.name, TableMapping())) for one in tables}
        self.used_keys = _settle(engine, list(self._plans.values()), cache)
        self._load(self._plans[CITIES.name])
        calendar, blocked = engine.rows("SELECT city, launch_date FROM raw_cities"), []
        taken = {piece.path for plan in self._plans.values() for piece in plan.pieces}
        for plan in self._plans.values():
            plan.faults += stray_files(source, plan.table, plan.mapping, taken, has_files=bool(plan.pieces))
            is_needed = plan.table.required and not (plan.table is ORDERS and _is_before_launch(calendar, day))
            if not (plan.pieces or plan.faults) and (plan.mapping.file or is_needed):
                plan.faults.append(_missing(source, plan))
            owners = _owners(plan, [row["city"] for row in calendar if row["city"]]) if plan.unread else {}
            plan.faults += [] if owners else plan.unread.values()
            for file, fault in plan.unread.items() if owners else ():
                progress.say(f"{' and '.join(owners[file])} will lack rows: {fault}")
                blocked += [(plan.table.name, city, str(fault)) for city in owners[file]]
        engine.put("unread_files", {"log": str, "city": str, "fault": str}, blocked)
        self.warnings = {name: plan.warnings for name, plan in self._plans.items()}
        self.faults = {
            name: plan.faults for name, plan in self._plans.items() if plan.faults and plan.table is not STARTER_LISTS
        }

    def load(self) -> None:
        """All but the impressions, which are read some days at a time. It leaves out files that cannot be read."""
        for plan in self._plans.values():
            if plan.table not in (CITIES, IMPRESSIONS):
                self._load(plan)

    def typed(self, table: Table) -> list[TypedPiece]:
        plan = self._plans[table.name]
        return self._typed(table, plan.decisions, [piece for piece in plan.pieces if piece.file not in plan.unread])

    def typed_from_store(self, table: Table, pieces: Sequence[Piece]) -> list[TypedPiece]:
        """Of tonight's decisions, only those about ids bear on rows that are clean already."""
        return self._typed(table, Decisions(dotted_ids=self._plans[table.name].decisions.dotted_ids), pieces)

    def _typed(self, table: Table, decisions: Decisions, pieces: Sequence[Piece]) -> list[TypedPiece]:
        normaliser = Normaliser(decisions, self._settings, self._forgotten if table.is_personal else frozenset())
        people = hashlib.sha256(" ".join(sorted(normaliser.forgotten)).encode()).hexdigest()
        typed = [
            TypedPiece(cache_key(one, decisions, self._settings, people), one, normaliser, self._cache)
            for one in pieces
        ]
        self.used_keys += [one.key for one in typed]
        return typed

    def _load(self, plan: _Plan) -> None:
        name, schema = f"raw_{plan.table.name}", raw_schema(plan.table)
        if plan.table is STARTER_LISTS and plan.faults:
            # The launch team's sheet must never stop a night. Its faults become rows, which are reported as mistakes.
            rows = [{"file": plan.table.name, "line": 0, "problem": str(fault)} for fault in plan.faults]
            self._engine.register(name, pa.Table.from_pylist(rows, schema))
            return
        self._engine.load(name, schema, TypedPiece.chunks, self.typed(plan.table))


def _find(source: Files, table: Table, mapping: TableMapping) -> _Plan:
    plan, names = _Plan(table, mapping), [column.name for column in table.columns]
    if unknown := sorted({*mapping.columns, *mapping.constants, *mapping.values} - set(names)):
        plan.faults.append(
            UsageError(f"[tables.{table.name}] maps {', '.join(unknown)}; its columns are {', '.join(names)}.")
        )
    try:
        for path, stamp in find_files(source, table, mapping).items():
            plan.pieces += pieces_of(source, table, mapping, path, stamp)
    except RejectedError as error:
        plan.faults.append(error)
    return plan


def _settle(engine: Engine, plans: Sequence[_Plan], cache: Files | None) -> list[str]:
    """Gives each plan its decisions or its faults, and returns the keys of the surveys."""
    keyed = [(cache_key(piece), piece) for plan in plans for piece in plan.pieces]
    results = iter(engine.map(partial(_surveyed, cache), keyed))
    for plan in plans:
        found = [next(results) for _ in plan.pieces]
        plan.unread = {
            piece.file: one for piece, one in zip(plan.pieces, found, strict=True) if isinstance(one, FirstbiteError)
        }
        by_file = {
            piece.file: one
            for piece, one in zip(plan.pieces, found, strict=True)
            if isinstance(one, Survey) and one.columns
        }
        plan.faults += [
            UsageError(
                f"[features.{name}] needs a numeric column {name} in restaurants, and there is none. Add it to the "
                "export, name the column that holds it under [tables.restaurants.columns], or take the feature out."
            )
            for name in plan.table.features
            if by_file and not (plan.table[name].is_numeric and any(name in one.columns for one in by_file.values()))
        ]
        plan.unread |= renamed_columns(plan.table, by_file)
        plan.warnings = lacking_columns(plan.table, by_file)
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


def _is_before_launch(calendar: Sequence[Mapping[str, Any]], day: date) -> bool:
    """Then there is no orders export to wait for."""
    return bool(calendar) and all(row["launch_date"] > day for row in calendar if row["launch_date"])


def _owners(plan: _Plan, cities: Sequence[str]) -> dict[str, list[str]]:
    """The cities that each file's path names, where a log is split by city. Otherwise any file may hold any city."""
    paths = {piece.file: _words(unquote(piece.file)) for piece in plan.pieces if plan.table.event_time}
    owners = {file: [city for city in cities if _words(city) in path] for file, path in paths.items()}
    is_split = all(owners.values()) and not (owners and set.intersection(*map(set, owners.values())))
    return owners if is_split else {}


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", text.lower())))


def _missing(source: Files, plan: _Plan) -> NotReadyError:
    name = plan.table.name
    wanted = plan.mapping.file or f"{name}{', '.join(SUFFIXES)} or a folder {name}/"
    return NotReadyError(f"{source.root} has no {name} table. Put {wanted} there, or wait for the export.")
