"""Is a city ready to launch? Nothing is published. A no-go fails the run. Its tasks link to the page."""

from typing import Any

import firstbite_cli as cli
from airflow.sdk import Param, dag, task
from firstbite_links import linked, note_pages

_FORM = {
    "city": Param(type="string", minLength=1, title="City", description="As the launch calendar names it."),
    "date": Param(
        None, type=["null", "string"], format="date", title="Last day of data", description="Empty is the launch's eve."
    ),
}


@task(multiple_outputs=False)
def check(params: dict[str, str]) -> dict[str, Any]:
    reply = cli.firstbite("launch-check", using=cli.BUILDING, city=params["city"], date=params["date"])
    if cli.is_worth_retrying(reply):
        reply.check()
    return {"code": reply.code, "summary": reply.output or reply.error}


@task(retries=0)
def go_or_no_go(outcome: dict[str, Any]) -> str:
    note_pages(outcome["summary"])
    if outcome["code"]:
        cli.stop(outcome["summary"])
    print(outcome["summary"])
    return str(outcome["summary"])


@dag(schedule=None, params=_FORM, doc_md=__doc__, **cli.DEFAULTS)
def firstbite_launch_check() -> None:
    linked(go_or_no_go(linked(check(), "Launch check")), "Launch check")


firstbite_launch_check()
