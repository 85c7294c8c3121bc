"""Runs the jobs that depend on the input alone in other threads, for runs whose turn has not come yet."""

import resource
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from firstbite import progress
from firstbite.errors import FirstbiteError
from firstbite.limits import usable_cores, usable_memory
from firstbite.pipeline.graph import JOBS
from firstbite.pipeline.job import Job
from firstbite.pipeline.run import Run, erase_again

_INPUT_JOBS = [job for job in JOBS.values() if job.scope == "input"]


def runs_at_once() -> int:
    """Returns how many runs fit in half the memory, each as large as this process has been so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return max(1, min(1 + len(_INPUT_JOBS), usable_memory() // (2 * peak))) if usable_cores() > 1 else 1


class ReadAhead:
    """Each job has one thread, and so takes the runs in order, as it would with no threads."""

    def __init__(self) -> None:
        self._threads = [ThreadPoolExecutor(1) for _ in _INPUT_JOBS]
        self._started: dict[Run, tuple[Future[None], list[str]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in self._threads:
            thread.shutdown(cancel_futures=True)
        # Runs are left only after a failure, which is the one to report. The earliest knows of the fewest erasures.
        if abandoned := next(iter(self._started), None):
            with suppress(FirstbiteError):
                erase_again(abandoned.context)

    def start(self, run: Run) -> None:
        before, said = None, list[str]()
        for job, thread in zip(_INPUT_JOBS, self._threads, strict=True):
            before = thread.submit(_run_after, before, job, run, said)
            self._started[run] = before, said

    def has(self, run: Run) -> bool:
        return run in self._started

    def wait_for(self, run: Run) -> None:
        """If the run was started here, prints what its jobs had to say, and raises what they raised."""
        if self.has(run):
            last, said = self._started.pop(run)
            try:
                last.result()
            finally:
                progress.say("\n".join(said))


def _run_after(before: Future[None] | None, job: Job, run: Run, said: list[str]) -> None:
    if before:
        before.result()
    with progress.held_back(said):
        run.get(job.writes)
