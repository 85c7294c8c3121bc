"""Rebuilds some days of one city, after its data or spreadsheets were corrected.

It is safe at any hour: the live release never goes back to an earlier day. When the run ends, open **result**.
"""

import json
from typing import Any

import firstbite_cli as cli
from airflow.sdk import Param, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException
from firstbite_links import linked

_TIMEOUT = 4 * cli.TASK_TIMEOUT
_DEFAULTS = cli.DEFAULTS | {"dagrun_timeout": 5 * _TIMEOUT}  # Time for every try.
_FORM = {
    "city": Param(type="string", minLength=1, title="City", description="As the launch calendar names it."),
    "from": Param(type="string", format="date", title="First day"),
    "to": Param(type="string", format="date", title="Last day", description="It is rebuilt too."),
    "reason": Param(type="string", minLength=1, maxLength=500, title="Reason", description="It goes on record."),
    "dry_run": Param(True, type="boolean", title="Dry run", description="Only say what would happen. Change nothing."),
}


@task(execution_timeout=_TIMEOUT)
def backfill(params: dict[str, Any]) -> dict[str, Any]:
    """Days that are done are not built again, so a retry goes on from where the last try stopped."""
    reply = cli.firstbite("backfill", using=cli.BUILDING, json=True, **{name: params[name] for name in _FORM})
    if cli.is_worth_retrying(reply):
        reply.check()
    stopped = {"summary": f"The backfill stopped. {reply.error}", "live_changed": False}
    return {"code": reply.code, **(json.loads(reply.output) if reply.output else stopped)}


@task(retries=0)
def result(outcome: dict[str, Any]) -> str:
    if outcome["code"]:
        cli.stop(outcome["summary"])
    print(outcome["summary"])
    return str(outcome["summary"])


@task(outlets=[cli.RELEASE])
def announce(outcome: dict[str, Any]) -> None:
    if not outcome["live_changed"] or outcome["is_dry_run"]:
        raise AirflowSkipException("The live release did not change.")
    release = outcome["live_after"]
    extra = {"city": outcome["city"], "date": release[:10], "release_id": release}
    get_current_context()["outlet_events"][cli.RELEASE].extra = extra


# Each form makes a run of its own. Airflow's built-in backfill would take a second city's dates for done.
@dag(schedule=None, params=_FORM, doc_md=__doc__, max_active_runs=4, **_DEFAULTS)
def firstbite_backfill() -> None:
    outcome = linked(backfill(), "Report")
    result(outcome)
    announce(outcome)


firstbite_backfill()
