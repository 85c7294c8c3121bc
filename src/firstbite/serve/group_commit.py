"""Lets the requests that arrive together share one write to the event log."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from firstbite.serve.event_log import EventLog, Rows

_PAUSE_SECONDS = 0.1  # Between writes. Each is a file, and on S3 a paid request.


class GroupCommit:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._writing = asyncio.Lock()
        self._rows: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
        self._next_write: asyncio.Task[None] | None = None

    async def append(self, rows: Rows) -> None:
        """Returns once the rows are durable, or raises what their write did."""
        for table, more in rows.items():
            self._rows[table] += more
        self._next_write = self._next_write or asyncio.create_task(self._write())
        await asyncio.shield(self._next_write)  # Others wait on the same write.

    async def _write(self) -> None:
        await self._writing.acquire()
        rows, self._rows, self._next_write = self._rows, defaultdict(list), None
        try:
            await asyncio.to_thread(self._log.append, rows)
        finally:
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._writing.release)
