"""Is a city ready to launch? Nothing is published. A no-go fails the run. The log says where the page is."""

import firstbite_cli as cli
from airflow.sdk import Param, dag, task
from airflow.sdk.exceptions import AirflowFailException

_FORM = {
    "city": Param(type="string", minLength=1, title="City", description="As the launch calendar names it."),
    "date": Param(
        None, type=["null", "string"], format="date", title="Last day of data", description="Empty is the launch's eve."
    ),
}


@task
def go_or_no_go(params: dict[str, str]) -> str:
    reply = cli.firstbite("launch-check", using=cli.BUILDING, city=params["city"], date=params["date"])
    print(reply.output)
    if reply.code and reply.output:
        raise AirflowFailException(reply.output)
    return reply.check().output


@dag(schedule=None, params=_FORM, doc_md=__doc__, **cli.DEFAULTS)
def firstbite_launch_check() -> None:
    go_or_no_go()


firstbite_launch_check()
