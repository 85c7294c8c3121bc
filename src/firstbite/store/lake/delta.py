"""Each table's Delta log, which says which parts are live. The parts themselves are written through the store."""

import json
import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from firstbite.errors import AccessError, StoreError, UnreachableError
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.parts import Part

LOG = "_delta_log"
_TRIES = 40  # Under Airflow every city commits at about the same time.
_OPTIONS = {"allow_http": "true"}  # It matters only for an http:// endpoint of the user's own.


def table_names(store: Files) -> list[str]:
    return [name for name in store.names(FOLDER) if not name.startswith("_")]


def live_parts(store: Files, name: str) -> list[Part]:
    with _explained(store, name):
        return _parts(name, table) if (table := _open(store, name)) else []


def commit(store: Files, name: str, schema: pa.Schema | None, decide: Callable[[list[Part]], Collection[Part]]) -> None:
    """Makes live the parts that `decide` returns for those that are live now. After losing a race, it asks again."""
    from deltalake.exceptions import CommitFailedError, DeltaError

    with _explained(store, name):
        for attempt in range(_TRIES):
            table = _open(store, name)
            live = _parts(name, table) if table else []
            wanted = {part.path: part for part in decide(live)}
            removed = [part for part in live if wanted.pop(part.path, None) is None]
            if not (wanted or removed):
                return None
            try:
                _write(store, name, table, schema, wanted.values(), removed)
            except DeltaError as error:
                has_lost = isinstance(error, CommitFailedError) or (not table and _open(store, name))
                if not has_lost:
                    raise
                time.sleep(random.uniform(0, 0.02 * (1 + attempt)))
            else:
                return store.adopt(f"{FOLDER}/{name}/{LOG}")
    raise UnreachableError(f"Cannot commit to {store.where(f'{FOLDER}/{name}')}: others keep doing so. Try again.")


def _open(store: Files, name: str) -> Any:
    from deltalake import DeltaTable

    if any(entry.endswith(".json") for entry in store.names(f"{FOLDER}/{name}/{LOG}")):
        return DeltaTable(store.where(f"{FOLDER}/{name}"), storage_options=_OPTIONS)
    return None


def _parts(name: str, table: Any) -> list[Part]:
    files = pa.table(table.get_add_actions(flatten=True))
    wanted = [column for column in files.column_names if not column.startswith(("null_count.", "min.", "max."))]
    return sorted(
        (
            Part(
                f"{FOLDER}/{name}/{file['path']}",
                file["size_bytes"],
                file["num_records"],
                file.get("partition.city"),
                file.get("partition.day"),
            )
            for file in files.select(wanted).to_pylist()
        ),
        key=lambda part: part.path,
    )


def _write(
    store: Files, name: str, table: Any, schema: pa.Schema | None, added: Collection[Part], removed: Collection[Part]
) -> None:
    from deltalake import CommitProperties, Schema
    from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

    if table:
        keys = table.metadata().partition_columns
    else:  # Events are split by city and day, daily facts by day, and reference tables by city.
        keys = [key for key in ("city", "day") if any(getattr(part, key) for part in added)]
        keys = keys or ["city"] * (schema is not None and "city" in schema.names)
    now, once = int(time.time() * 1000), CommitProperties(max_commit_retries=0)
    # The usual statistics, each column's least and greatest value, would keep users' ids in the log.
    adds = [
        AddAction(
            part.name,
            part.size,
            {key: (value := getattr(part, key)) and str(value) for key in keys},
            now,
            True,
            json.dumps({"numRecords": part.rows}),
        )
        for part in added
    ]
    if not table and schema:
        url, columns = store.where(f"{FOLDER}/{name}"), Schema.from_arrow(schema)
        create_table_with_add_actions(
            url, columns, adds, "error", keys, storage_options=_OPTIONS, commit_properties=once
        )
        return
    known = {field.name for field in table.schema().fields}
    if schema and (new := [field for field in Schema.from_arrow(schema).fields if field.name not in known]):
        table.alter.add_columns(new, commit_properties=once)
    removes = [RemoveAction(part.name, True, now) for part in removed]
    table.create_write_transaction([*adds, *removes], "append", table.schema(), keys, commit_properties=once)


@contextmanager
def _explained(store: Files, name: str) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    log = store.where(f"{FOLDER}/{name}/{LOG}")
    try:
        yield
    except OSError as error:
        if log.startswith("s3://") and not isinstance(error, PermissionError):
            raise UnreachableError(f"Cannot use {log}: {str(error)[:300]}. Try again later.") from error
        raise AccessError(f"Cannot use {log}: {str(error)[:300]}. Check its permissions and free space.") from error
    except DeltaError as error:
        raise StoreError(
            f"Cannot use {log}: {str(error)[:300]}. If its newest entry is cut off, delete that one. If not, restore "
            "the folder from a backup."
        ) from error
