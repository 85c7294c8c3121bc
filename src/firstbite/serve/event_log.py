"""The impressions and actions that the service has taken, as input tables for the night.

Each write is one whole file under _service/pending/, where no night looks. Sealing gathers those into one file of the
table's own folder, which is never appended to or moved. So a night sees no half-written file, and none vanishes on it.
"""

import hashlib
import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.errors import MissingError, StoreError
from firstbite.store.files import Files
from firstbite.store.forgotten import Forgotten, digest
from firstbite.store.parquet import from_parquet, to_parquet

logger = logging.getLogger("firstbite")

type Rows = Mapping[str, Sequence[Mapping[str, Any]]]  # By table.

_TEXT, _NUMBER, _TIME = pa.string(), pa.float64(), pa.timestamp("us", "UTC")
SCHEMAS = {
    "impressions": pa.schema(
        {
            "request_id": _TEXT,
            "restaurant_id": _TEXT,
            "shown_at": _TIME,
            "position": pa.int64(),
            "user_id": _TEXT,
            "area": _TEXT,
            "lat": _NUMBER,
            "lon": _NUMBER,
            "source": _TEXT,
            "propensity": _NUMBER,
            "affinity": _NUMBER,
            "candidates": pa.list_(_TEXT),
            "release_id": _TEXT,
            "experiment": _TEXT,
            "arm": _TEXT,
            "shelf": _TEXT,
        }
    ),
    "actions": pa.schema(
        {"user_id": _TEXT, "acted_at": _TIME, "kind": _TEXT, "restaurant_id": _TEXT, "text": _TEXT, "seconds": _NUMBER}
    ),
}
_SAME_EVENT = {
    "impressions": ["request_id", "restaurant_id", "shown_at"],
    "actions": ["user_id", "acted_at", "kind", "restaurant_id", "text", "seconds"],
}
_KEY = "_service/receipt.key"
_PENDING = "_service/pending"
_SEALED_AT_ONCE = 5_000  # Pending files. This bounds the memory that a long backlog takes.


class EventLog:
    def __init__(self, files: Files) -> None:
        self._files = files

    def receipt_key(self) -> bytes:
        """The key that signs receipts. It lies with the log, so every service that writes there honours them all."""
        self._files.create(_KEY, secrets.token_hex(32).encode())
        if len(key := self._files.read(_KEY)) < 64:
            raise StoreError(f"{self._files.where(_KEY)} is damaged. Delete it, and the service makes another.")
        return key

    def append(self, rows: Rows) -> None:
        """Returns once the rows would outlive a power cut."""
        for table, schema in SCHEMAS.items():
            if rows.get(table):
                name = f"{time.strftime('%Y-%m-%dT%H%M%S', time.gmtime())}-{secrets.token_hex(8)}.parquet"
                data = to_parquet(pa.Table.from_pylist(rows[table], schema), quickly=True)
                self._files.write(f"{_PENDING}/{table}/{name}", data)

    def seal(self) -> None:
        """Hands the pending rows to the night. After a kill or a race some are there twice, and it counts them once."""
        with ThreadPoolExecutor(8) as pool:  # On S3, each file is a round trip.
            for table in SCHEMAS:
                folder = f"{_PENDING}/{table}"
                for names in batched(self._files.names(folder), _SEALED_AT_ONCE, strict=False):
                    paths = [f"{folder}/{name}" for name in names]
                    read = zip(paths, pool.map(self._read_pending, paths), strict=True)
                    if parts := {path: rows for path, rows in read if rows is not None}:
                        rows = _distinct(
                            pa.concat_tables(parts.values(), promote_options="default"), _SAME_EVENT[table]
                        )
                        day, _, clock = names[0].partition("T")
                        tag = hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
                        self._files.create(f"{table}/served/{day}/{clock[:6]}-{tag}.parquet", to_parquet(rows))
                        list(pool.map(self._files.delete, parts))

    def erase(self, forgotten: Forgotten) -> int:
        """Takes the forgotten out of every file that the service wrote, and returns how many rows that was."""
        self.seal()
        erased = 0
        for path in self._paths():
            if path.rpartition("/")[2].startswith("."):  # A draft. A write that is still under way makes another.
                self._files.delete(path)
            elif (rows := self._read(path)) is not None:
                users = rows["user_id"].drop_null().unique().to_pylist()
                if theirs := [user for user in users if digest(user) in forgotten]:
                    kept = rows.filter(pc.invert(pc.is_in(rows["user_id"], pa.array(theirs))))
                    self._files.write(path, to_parquet(kept))
                    erased += len(rows) - len(kept)
        return erased

    def exists(self) -> bool:
        return self._files.exists(_KEY)

    def _paths(self) -> Iterator[str]:
        for folder in (_PENDING, *(f"{table}/served" for table in SCHEMAS)):
            yield from self._files.walk(folder)

    def _read(self, path: str) -> pa.Table | None:
        try:
            return from_parquet(self._files.read(path))
        except MissingError:  # Another service has just sealed it.
            return None
        except pa.ArrowException, OSError:
            raise _DamagedError(f"{self._files.where(path)} is damaged. Restore it, or delete it.") from None

    def _read_pending(self, path: str) -> pa.Table | None:
        try:
            return self._read(path)
        except _DamagedError as error:  # One bad file must not hold back all the others.
            logger.warning("%s", error)
            return None


class _DamagedError(StoreError):
    pass


def _distinct(rows: pa.Table, key: list[str]) -> pa.Table:
    numbered = rows.select(key).append_column("row", pa.arange(0, len(rows)))
    return rows.take(numbered.group_by(key).aggregate([("row", "min")])["row_min"].sort())
