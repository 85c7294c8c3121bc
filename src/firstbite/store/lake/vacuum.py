"""Finds the lake's files that are neither live nor of any more use to a run."""

import time

from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.delta import LOG, live_parts, table_names
from firstbite.store.lake.ledger import LEDGERS, ledgers
from firstbite.store.lake.parts import DAMAGED, origin_of


def dead_files(store: Files, grace_hours: float) -> list[str]:
    stamps, before = store.walk(FOLDER), time.time() - grace_hours * 3600
    in_use = [part for ledger in ledgers(store).values() for part in ledger.parts()]
    in_use += [part for name in table_names(store) for part in live_parts(store, name)]
    origins, names = {part.origin for part in in_use}, {part.name for part in in_use}
    return [
        path
        for path, stamp in stamps.items()
        if stamp.written_at <= before
        and not (f"/{LOG}/" in path or path.startswith(f"{LEDGERS}/") or origin_of(path) in origins)
        and not (path.startswith(f"{DAMAGED}/") and path.rpartition("/")[2] in names)
    ]
