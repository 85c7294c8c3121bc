"""Runs the client off the event loop, since any feed may have to wait for the store."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_TURN_SECONDS = 0.01
_PATIENCE_SECONDS = 0.04
_MOST_THREADS = 64


class Turns:
    """One thread at a time works through the waiting calls, and the event loop sends their answers between its turns.

    Threads that run side by side, the loop included, spend more on the GIL and the CPU's caches than they gain.
    A thread that is held up, as by loading a release, is left to finish while another takes the next turn.
    """

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "ranker")
        self._waiting: deque[tuple[asyncio.Future[Any], Callable[[], Any]]] = deque()
        self._finished: deque[tuple[asyncio.Future[Any], Any, Exception | None]] = deque()
        self._dealer: asyncio.Task[None] | None = None

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((future, work))
        if self._dealer is None or self._dealer.done():
            self._dealer = asyncio.create_task(self._deal_turns())
        return await future

    async def _deal_turns(self) -> None:
        while self._waiting:
            turn = asyncio.get_running_loop().run_in_executor(self._threads, self._take_turn)
            turn.add_done_callback(lambda _: self._deliver())
            await asyncio.wait([turn], timeout=_PATIENCE_SECONDS)
            self._deliver()

    def _take_turn(self) -> None:
        end = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < end:
            try:
                future, work = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._finished.append((future, work(), None))
            except Exception as error:
                self._finished.append((future, None, error))

    def _deliver(self) -> None:
        while self._finished:
            future, result, error = self._finished.popleft()
            if future.cancelled():
                continue
            if error:
                future.set_exception(error)
            else:
                future.set_result(result)
