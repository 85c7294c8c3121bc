"""Erases the forgotten from all that the pipeline keeps of its input."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.errors import LostPartError, MissingError
from firstbite.store.files import Files
from firstbite.store.forgotten import add_forgotten_guests, digest, forgotten
from firstbite.store.lake.delta import live_parts
from firstbite.store.lake.erase import ID_COLUMNS, LakeErased, erase_lake
from firstbite.store.lake.ledger import Ledger
from firstbite.store.lake.migrate import OLD_FOLDER
from firstbite.store.parquet import from_parquet, to_parquet

_COPIES = ("private/cache", "private/work")  # Made again whenever they are missing.
_SCRUBBED_IN_PLACE = ("private/landed", OLD_FOLDER)


class RowFilter:
    """Takes the forgotten out of tables. It hashes each id only once."""

    def __init__(self, store: Files) -> None:
        self.marks, self._seen, self._theirs = forgotten(store), set[str](), list[str]()

    def __call__(self, rows: pa.Table) -> pa.Table:
        for name in set(ID_COLUMNS).intersection(rows.column_names):
            new = set(rows[name].drop_null().unique().to_pylist()) - self._seen
            self._seen |= new
            self._theirs += [user for user in new if digest(user) in self.marks]
            rows = rows.filter(pc.invert(pc.is_in(rows[name].cast(pa.string()), pa.array(self._theirs, pa.string()))))
        return rows


def mark_linked_guests(store: Files) -> list[str]:
    """Forgets the anonymous ids that the stored identities link to the forgotten, and returns them."""
    marks, guests = forgotten(store), list[str]()
    for part in live_parts(store, "identities"):
        with suppress(LostPartError):  # Erasing the lake names it.
            links = from_parquet(part.read(store)).select(["anonymous_id", "user_id"]).to_pydict().values()
            guests += [guest for guest, user in zip(*links, strict=True) if digest(user) in marks]
    if guests:
        add_forgotten_guests(store, guests)
    return guests


def finish_erasing(store: Files) -> None:
    """A night must not bring anyone back from the tables, even if `forget` or a run beside it was killed."""
    marks = set(forgotten(store))
    if marks and any(marks - Ledger.read(store, log).erased for log in ("orders", "actions", "impressions")):
        mark_linked_guests(store)
        erase_tables(store)


def erase_tables(store: Files) -> LakeErased:
    without_them = RowFilter(store)
    for folder in _COPIES:
        store.delete(folder)
    erased = erase_lake(store, without_them, without_them.marks)
    for path in (path for folder in _SCRUBBED_IN_PLACE for path in store.walk(folder)):
        if path.rpartition("/")[2].startswith("."):  # A draft. A write that is still under way makes another.
            store.delete(path)
        elif path.endswith(".parquet"):
            try:
                rows = from_parquet(store.read(path))
            except MissingError:
                continue
            except pa.ArrowException, OSError:
                erased.unreadable.append(path)
                continue
            if len(kept := without_them(rows)) < len(rows):
                store.write(path, to_parquet(kept))
                erased.rows[path.split("/")[2]] += (len(rows) - len(kept)) * path.startswith(OLD_FOLDER)
    return erased
