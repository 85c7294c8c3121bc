"""Walks the job graph, and leaves a record whatever happens."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import cast

import pyarrow as pa

from firstbite import progress
from firstbite.config import Settings
from firstbite.errors import FirstbiteError
from firstbite.pipeline.context import RunContext, RunOptions, open_context
from firstbite.pipeline.graph import WRITERS, upstream
from firstbite.pipeline.job import Job, Output
from firstbite.pipeline.outputs import Reports
from firstbite.store.erase import erase
from firstbite.store.files import Files
from firstbite.store.forgotten import forgotten
from firstbite.store.runs import RunRecord


class Run:
    """One walk of the graph. A job whose output is `given` does not run, and nor does what only it needs."""

    def __init__(self, context: RunContext, given: Iterable[Output] = ()) -> None:
        self.context = context
        self.outputs = {type(output): output for output in given}

    def get[Wanted: Output](self, wanted: type[Wanted]) -> Wanted:
        """Returns an output, after running whichever jobs it still takes."""
        for job in upstream(WRITERS[wanted], without=self.outputs):
            self.outputs[job.writes] = self._run(job)
        return cast(Wanted, self.outputs[wanted])

    def _run(self, job: Job) -> Output:
        if not (job.runs_when_blocked or self.context.passing):
            return job.writes()
        started = time.perf_counter()
        with progress.step(job.title):
            output = job.run(self.context, *(self.outputs[kind] for kind in job.reads))
        pa.default_memory_pool().release_unused()  # Or the next job's arrays come on top of what Arrow has freed.
        self.context.record.seconds[job.name] = round(time.perf_counter() - started, 2)
        return output


def run_night(source: Files, store: Files, day: date, settings: Settings, options: RunOptions) -> RunRecord:
    with open_context(source, store, day, settings, options) as context, recorded(context):
        Run(context).get(Reports)
        context.save_data_docs()
    return context.record


@contextmanager
def recorded(context: RunContext) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        context.record.error = str(error) or type(error).__name__
        # The first failure is the one to report. And a mistyped command should not leave a new store behind.
        with suppress(FirstbiteError):
            if context.store.names(""):
                _leave_record(context)
        raise
    _leave_record(context)


def _leave_record(context: RunContext) -> None:
    erase_again(context)
    context.record.save(context.store)


def erase_again(context: RunContext) -> None:
    """If someone was forgotten while the run was under way, it may have stored their rows again."""
    if forgotten(context.store) != context.forgotten:
        erase(context.store)
