"""Deletes people's rows from the lake. A part that holds them gets a successor, and the others stay as they are."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import pyarrow as pa
import pyarrow.parquet as pq

from firstbite.errors import MissingError
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.delta import LOG, commit, table_names
from firstbite.store.lake.ledger import ledgers
from firstbite.store.lake.parts import Part, origin_of, write_part
from firstbite.store.parquet import from_parquet

ID_COLUMNS = ("user_id", "anonymous_id")


@dataclass
class LakeErased:
    rows: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # Of each table's live parts.
    unreadable: list[str] = field(default_factory=list)


def erase_lake(store: Files, without_them: Callable[[pa.Table], pa.Table], marks: frozenset[str]) -> LakeErased:
    """Safe to repeat. An original goes only when no log or ledger names it any more."""
    erased, originals = LakeErased(), []
    current: dict[str, str] = {}  # By origin: the file that does not hold them.
    for path in store.walk(FOLDER):
        if f"/{LOG}/" not in path and path.rpartition("/")[2].startswith("."):
            store.delete(path)  # A draft. A write that is still under way makes another.
        elif f"/{LOG}/" not in path and path.endswith(".parquet") and "/_damaged/" not in path:
            try:
                successor = _successor(store, path, without_them)
            except MissingError:
                if store.exists(path):  # Or else another run has just vacuumed it.
                    raise
            except pa.ArrowException, OSError:
                erased.unreadable.append(path)
            else:
                current[origin_of(path)] = successor
                originals += [path] * (successor != path)

    @cache
    def succeed(part: Part) -> Part:
        if (path := current.get(part.origin, part.path)) == part.path:
            return part
        data = store.read(path)
        return part._replace(path=path, size=len(data), rows=pq.read_metadata(pa.BufferReader(data)).num_rows)

    def succeed_all(name: str, live: list[Part]) -> list[Part]:
        successors = list(map(succeed, live))
        erased.rows[name] = sum(part.rows for part in live) - sum(part.rows for part in successors)
        return successors

    for name in table_names(store):
        commit(store, name, None, partial(succeed_all, name))
    for log, ledger in ledgers(store).items():
        ledger.indexes = {key: succeed(part) for key, part in ledger.indexes.items()}
        for day in ledger.days.values():
            day.parts = list(map(succeed, day.parts))
        ledger.erased = frozenset(marks)
        ledger.write(store, log)
    for path in originals:
        store.delete(path)
    return erased


def _successor(store: Files, path: str, without_them: Callable[[pa.Table], pa.Table]) -> str:
    file = pq.ParquetFile(pa.BufferReader(data := store.read(path)))
    ids = file.read([name for name in ID_COLUMNS if name in file.schema_arrow.names])
    if not ids.num_columns or len(without_them(ids)) == len(ids):
        return path
    folder, _, origin = origin_of(path).rpartition("/")
    successor = write_part(store, folder, without_them(from_parquet(data)), None, None, origin)
    successor.read(store)
    return successor.path
