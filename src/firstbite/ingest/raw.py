"""Finds each table's splits, reads the new ones once, and says what keeps any of them from being read."""

import hashlib
import re
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from firstbite import progress
from firstbite.config import Settings, TableMapping
from firstbite.engines import Engine
from firstbite.errors import FirstbiteError, NotReadyError, RejectedError, StoreError, UnreachableError, UsageError
from firstbite.ingest.cells import Cells
from firstbite.ingest.drift import drift_warnings
from firstbite.ingest.file_splits import FileSplit, file_splits_of
from firstbite.ingest.files import SUFFIXES, data_files
from firstbite.ingest.header import Header
from firstbite.ingest.lake_tables import DataFile
from firstbite.ingest.landing import Landing
from firstbite.ingest.strays import stray_files
from firstbite.ingest.tables import CITIES, IDENTITIES, ORDERS, STARTER_LISTS, Table, with_companions
from firstbite.ingest.typed import Findings, TypedSplit
from firstbite.ingest.values import Erasures, Normaliser, raw_schema
from firstbite.scratch import scratch_folder
from firstbite.store.files import Files, Stamp
from firstbite.store.folder import Folder
from firstbite.store.runs import Finding

__all__ = ["RawInput", "TypedSplit"]

_BYTES_A_ROW = 40  # Roughly, in a compressed file.
_SOUND_FOLDER = "private/sources"
_SOUND = TypeAdapter(dict[str, Findings])  # By the split's key.


@dataclass
class _Plan:
    table: Table
    mapping: TableMapping
    file_splits: list[TypedSplit] = field(default_factory=list)
    findings: dict[str, Findings] = field(default_factory=dict)  # By file.
    faults: list[FirstbiteError] = field(default_factory=list)
    unread: dict[str, FirstbiteError] = field(default_factory=dict)  # By file.


class RawInput:
    """Reads all that is new in the input at once. `faults` then has what keeps each table from being read whole.

    A bad file of one city's own is no fault of the table. It is listed in `unread_files`, which blocks that city.
    """

    def __init__(
        self,
        engine: Engine,
        source: Files,
        settings: Settings,
        day: date,
        tables: Sequence[Table],
        store: Files | None = None,
        forgotten: frozenset[str] = frozenset(),
    ) -> None:
        if not source.names("") and not any(mapping.url for mapping in settings.tables.values()):
            raise NotReadyError(
                f"The input folder {source.root} does not exist or is empty. Check --input, or wait for the export."
            )
        self._engine, self._source, self._settings, self._day, self._store = engine, source, settings, day, store
        self._erasures = Erasures(forgotten)
        weakref.finalize(self, (resources := ExitStack()).close)
        self._scratch: Path = resources.enter_context(scratch_folder())
        self._plans: dict[str, _Plan] = {}
        # The links come first, because they say which guests were forgotten.
        for table in sorted(with_companions(tables), key=lambda table: table is not IDENTITIES):
            self._plans[table.name] = self._read(
                table.with_features(settings.features) if table.name == "restaurants" else table
            )
        self.forgotten_guests = self._erasures.guests
        self._load(self._plans[CITIES.name])
        self._judge()
        self.warnings = {
            name: drift_warnings(plan.table, plan.findings) + _idle_settings(plan) for name, plan in self._plans.items()
        }
        self.faults = {
            name: plan.faults for name, plan in self._plans.items() if plan.faults and plan.table is not STARTER_LISTS
        }

    def load(self) -> None:
        """Loads all but the logs, which are read some days at a time. It leaves out files that cannot be read."""
        for plan in self._plans.values():
            if plan.table is not CITIES and not plan.table.event_time:
                self._load(plan)

    def typed(self, table: Table) -> list[TypedSplit]:
        plan = self._plans[table.name]
        return [typed for typed in plan.file_splits if typed.file_split.file not in plan.unread]

    def _typed(self, file_split: FileSplit) -> TypedSplit:
        file = file_split.data_file
        place = (
            file_split.path,
            file.stamp[:2],
            file.partition,
            file.names,
            file.deleted,
            file.version,
            file_split.number,
        )
        key = _digest(self._version(file_split.table, file_split.mapping), place)
        return TypedSplit(key, file_split, self._settings.input, self._erasures, self._scratch)

    def _version(self, table: Table, mapping: TableMapping) -> str:
        """A hash of the settings that bear on the table's rows."""
        mapped = mapping.model_dump(exclude_defaults=True, exclude={"file", "url", "options", "overlap_minutes"})
        spellings = [spelling for column in table.columns if (spelling := self._settings.input.spelling(column.name))]
        columns = [column.name for column in table.columns]
        return _digest(table.name, columns, table.features, mapped, self._settings.input.timezone, spellings)

    def _read(self, table: Table) -> _Plan:
        mapping = self._settings.tables.get(table.name, TableMapping())
        names = [column.name for column in table.columns]
        plan = _Plan(table, mapping)
        if unknown := sorted({*mapping.columns, *mapping.constants, *mapping.values} - set(names)):
            plan.faults.append(
                UsageError(f"[tables.{table.name}] maps {', '.join(unknown)}; its columns are {', '.join(names)}.")
            )
        try:
            self._fetch(plan) if mapping.url else self._parse(plan)
        except (RejectedError, UsageError, UnreachableError) as error:
            plan.faults.append(error)
        results = plan.findings.values()
        doubts = {kind: doubt for result in reversed(results) for kind, doubt in result.doubts.items()}
        plan.faults += map(RejectedError, doubts.values())
        guests = self._erasures.guests.union(*(result.forgotten_guests for result in results))
        self._erasures = replace(self._erasures, guests=guests)
        plan.faults += [
            UsageError(
                f"[features.{name}] needs a numeric column {name} in restaurants, and there is none. Add it to the "
                "export, name the column that holds it under [tables.restaurants.columns], or take the feature out."
            )
            for name in table.features
            if results and not (table[name].is_numeric and any(name in result.columns for result in results))
        ]
        return plan

    def _parse(self, plan: _Plan) -> None:
        """The store remembers which splits were sound, so that an old file is not opened."""
        files, record = data_files(self._source, plan.table, plan.mapping), f"{_SOUND_FOLDER}/{plan.table.name}.json"
        file_splits = (
            file_split
            for path in files
            for file_split in file_splits_of(self._source, plan.table, plan.mapping, path, files[path])
        )
        plan.file_splits, known = [self._typed(file_split) for file_split in file_splits], dict[str, Findings]()
        with suppress(StoreError, ValidationError):
            known = _SOUND.validate_json(self._store.read(record)) if self._store and files else {}
        new = [typed for typed in plan.file_splits if typed.key not in known]
        results: dict[str, Findings | FirstbiteError] = dict(known)
        results |= zip(
            (typed.key for typed in new), self._engine.map(TypedSplit.parse, new) if new else [], strict=True
        )
        sound = {}
        for typed in plan.file_splits:
            if isinstance(result := results[typed.key], FirstbiteError):
                plan.unread[typed.file_split.file] = result
                continue
            if result.columns and (result.doubts or typed.file_split.file not in plan.findings):
                plan.findings[typed.file_split.file] = result
            if not (result.doubts or result.forgotten_guests):
                sound[typed.key] = result
            self._erasures = replace(self._erasures, guests=self._erasures.guests | result.forgotten_guests)
        if self._store and files and sound != known:
            with suppress(StoreError):  # That costs only time here. The publish will report it.
                self._store.write(record, _SOUND.dump_json(sound, exclude_defaults=True))

    def _fetch(self, plan: _Plan) -> None:
        table, mapping, files = plan.table, plan.mapping, self._store or Folder(self._scratch)
        header, findings = Header(f"the {table.name} query", table, mapping), Findings()

        def normaliser(file: str, cells: Cells) -> Normaliser:
            shared = findings.doubts, findings.forgotten_guests
            return Normaliser(
                file, table, mapping, self._settings.input, self._erasures, partial(list, [cells]), *shared
            )

        paths = Landing(files, header, self._version(table, mapping), self._day).fetch(normaliser)
        findings.columns = header.columns
        plan.findings[header.where] = findings
        for path in paths:
            file_split = FileSplit(files, table, mapping, path, DataFile(Stamp(0, "", 0)))
            plan.file_splits.append(TypedSplit(_digest(path), file_split, self._settings.input, self._erasures))

    def _judge(self) -> None:
        calendar, blocked = self._engine.rows("SELECT city, launch_date FROM raw_cities"), []
        taken = {typed.file_split.path for plan in self._plans.values() for typed in plan.file_splits}
        for plan in (plan for plan in self._plans.values() if not plan.mapping.url):
            plan.faults += stray_files(self._source, plan.table, plan.mapping, taken, has_files=bool(plan.file_splits))
            is_needed = plan.table.required and not (plan.table is ORDERS and _is_before_launch(calendar, self._day))
            if not (plan.file_splits or plan.faults) and (plan.mapping.file or is_needed):
                plan.faults.append(_missing(self._source, plan))
            owners = _owners(plan, [row["city"] for row in calendar if row["city"]]) if plan.unread else {}
            plan.faults += [] if owners else plan.unread.values()
            for file, fault in plan.unread.items() if owners else ():
                progress.say(f"{' and '.join(owners[file])} will lack rows: {fault}")
                blocked += [(plan.table.name, city, str(fault)) for city in owners[file]]
        self._engine.put("unread_files", {"log": str, "city": str, "fault": str}, blocked)

    def _load(self, plan: _Plan) -> None:
        name, schema = f"raw_{plan.table.name}", raw_schema(plan.table)
        if plan.table is STARTER_LISTS and plan.faults:
            # The launch team's sheet must never stop a night. Its faults become rows, which are reported as mistakes.
            rows = [{"file": plan.table.name, "line": 0, "problem": str(fault)} for fault in plan.faults]
            self._engine.register(name, pa.Table.from_pylist(rows, schema))
        elif file_splits := self.typed(plan.table):
            size = (
                sum(typed.file_split.data_file.stamp.size / typed.file_split.out_of for typed in file_splits)
                / _BYTES_A_ROW
            )
            self._engine.load(name, schema, TypedSplit.chunks, file_splits, size=size)
        else:
            self._engine.register(name, schema.empty_table())


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _idle_settings(plan: _Plan) -> list[Finding]:
    """A misspelt event or path is no error in any one row."""
    if not plan.file_splits or plan.mapping.url:
        return []
    filled = {name for findings in plan.findings.values() for name in findings.filled}
    paths = [name for name in plan.mapping.columns if name not in filled and "." in plan.mapping.names(name)[0]]
    reasons = [f"no row has a value at {plan.mapping.names(name)[0]}; check the path" for name in paths]
    if not plan.findings:
        reasons = [f"no row matches `where` under [tables.{plan.table.name}]"] if plan.mapping.where else []
    return [Finding(reason=reason, rows=1, file=plan.file_splits[-1].file_split.file, line=1) for reason in reasons]


def _is_before_launch(calendar: Sequence[Mapping[str, Any]], day: date) -> bool:
    """Then there is no orders export to wait for."""
    return bool(calendar) and all(row["launch_date"] > day for row in calendar if row["launch_date"])


def _owners(plan: _Plan, cities: Sequence[str]) -> dict[str, list[str]]:
    """The cities that each file's path names, where a log is split by city. Otherwise any file may hold any city."""
    paths = {
        typed.file_split.file: _words(unquote(typed.file_split.file))
        for typed in plan.file_splits
        if plan.table.event_time
    }
    owners = {file: [city for city in cities if _words(city) in path] for file, path in paths.items()}
    is_split = all(owners.values()) and not (owners and set.intersection(*map(set, owners.values())))
    return owners if is_split else {}


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", text.lower())))


def _missing(source: Files, plan: _Plan) -> NotReadyError:
    name = plan.table.name
    wanted = plan.mapping.file or f"{name}{', '.join(SUFFIXES)} or a folder {name}/"
    return NotReadyError(f"{source.root} has no {name} table. Put {wanted} there, or wait for the export.")
