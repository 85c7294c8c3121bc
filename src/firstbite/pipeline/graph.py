"""The job graph. `python -m firstbite.pipeline.graph > dags/firstbite_graph.py` gives the DAGs their copy."""

from collections.abc import Container
from importlib import import_module
from typing import get_args

from firstbite.pipeline.job import Job, Output, Scope

# Each comes after the jobs whose outputs it reads.
_NAMES = (
    *("ingest", "validate", "wait"),
    *("train", "portability", "promote"),
    *("popularity", "starters", "posterior", "explore", "stage", "gate", "publish", "archive", "report"),
)

JOBS: dict[str, Job] = {name: getattr(import_module(f"firstbite.jobs.{name}"), name) for name in _NAMES}
WRITERS: dict[type[Output], Job] = {job.writes: job for job in JOBS.values()}


def upstream(job: Job, without: Container[type[Output]] = ()) -> list[Job]:
    """Returns the job and all that it depends on, in the order in which they run. `without` are outputs at hand."""
    needed, jobs = {job.writes}, []
    for other in reversed(JOBS.values()):
        if other.writes in needed and other.writes not in without:
            needed.update(other.reads)
            jobs.append(other)
    return jobs[::-1]


def as_python() -> str:
    """The DAGs import nothing of firstbite, so that it may live in an environment of its own."""
    lines = ['"""Each scope\'s jobs, in order. `python -m firstbite.pipeline.graph` writes this file."""', ""]
    for scope in get_args(Scope):
        jobs = (f'    "{job.name}": "{job.title}",' for job in JOBS.values() if job.scope == scope)
        lines += [f"{scope.upper()}_JOBS = {{", *jobs, "}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(as_python(), end="")
