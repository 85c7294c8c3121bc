"""Retrains the ranker on every city's orders, refits the content and user models, and promotes them if they hold up.

The next night's releases carry the new model. If this run is missed or fails, that night trains in its place.
"""

import json

import firstbite_cli as cli
from airflow.sdk import Param, PokeReturnValue, chain, dag, task
from firstbite_graph import INPUT_JOBS, MODELS_JOBS, RUN_JOBS
from firstbite_links import linked

_FORM = {
    "date": Param(None, type=["null", "string"], format="date", title="Last day", description="Empty is yesterday.")
}


@task
def last_common_day(params: dict[str, str]) -> str:
    """The last day that is over in every city."""
    return params["date"] or min(night["date"] for night in json.loads(cli.plan().check().output))


@task.sensor(**cli.WAITING)
def run_when_ready(name: str, date: str) -> PokeReturnValue:
    return cli.step(name, date=date).poked()


@task
def run_job(name: str, date: str) -> str | None:
    notes: list[str] = json.loads(cli.step(name, date=date).check().output)["notes"]
    return notes[-1] if name == "promote" else None


@dag(schedule=cli.schedule("WEEKLY", "0 6 * * 1"), params=_FORM, doc_md=__doc__, max_active_runs=1, **cli.DEFAULTS)
def firstbite_weekly() -> None:
    date = last_common_day()
    waiting = [
        linked(run_when_ready.override(task_id=name, doc_md=title)(name, date), "Validation")
        for name, title in (INPUT_JOBS | RUN_JOBS).items()
    ]
    chain(*waiting, *(run_job.override(task_id=name, doc_md=title)(name, date) for name, title in MODELS_JOBS.items()))


firstbite_weekly()
