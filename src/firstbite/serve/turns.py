"""Runs the client off the event loop, since any feed may have to wait for the store."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_TURN_SECONDS = 0.02
_MOST_THREADS = 64


class Turns:
    """One call runs at a time, because threads that rank side by side spend more on the GIL than they gain.

    A call that outlasts its turn, as one that loads a release does, runs on while the next one starts.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "ranker")

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        async with self._turn:
            running = asyncio.get_running_loop().run_in_executor(self._threads, work)
            await asyncio.wait([running], timeout=_TURN_SECONDS)
        return await running
