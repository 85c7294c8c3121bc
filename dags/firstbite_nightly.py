"""Builds and publishes each city's release for its own last complete day. One city's failure stops no other.

The cities of a date go through the jobs together, since every task pays for starting a process. A city that this leaves
unpublished then goes alone: it waits if its input is late, and otherwise fails with its own reason.
"""

import json
from typing import Any

import firstbite_cli as cli
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Param, PokeReturnValue, chain, dag, get_current_context, task, task_group
from airflow.sdk.exceptions import AirflowSkipException
from firstbite_graph import CITY_JOBS, INPUT_JOBS, RUN_JOBS
from firstbite_links import linked, note_pages

Night = dict[str, str]  # A city and its date.
Outcomes = dict[str, dict[str, str]]  # By city: its result, its release and its pages.
_LAST_JOB = list(CITY_JOBS)[-1]
_QUICK_JOBS = ("wait", "starters", "archive")  # Each takes less than a process's start, so the next job's task runs it.
_FORM = {
    "date": Param(None, type=["null", "string"], format="date", title="Day", description="Empty is yesterday."),
    "city": Param(None, type=["null", "string"], title="City", description="Empty is every city."),
    "override": Param(
        None,
        type=["null", "string"],
        title="Override a check",
        description="Such as orders.drop. It needs a city, holds for this run only, and is recorded.",
    ),
}


def _outcomes(reply: cli.Reply) -> Outcomes:
    record = json.loads(reply.check().output)
    return {
        city: {
            "result": outcome["result"],
            "release_id": outcome["release_id"],
            "pages": " ".join(record["pages"][city]),
        }
        for city, outcome in record["cities"].items()
    }


@task
def read_calendar() -> list[Night]:
    return list(json.loads(cli.plan().check().output))


@task(retries=0)
def choose_cities(nights: list[Night], params: dict[str, str]) -> list[Night]:
    city = (params["city"] or "").strip().lower()
    if params["override"] and not city:
        cli.stop("An override is for one city. Name the city.")
    if not (chosen := [night for night in nights if city in ("", night["city"].lower())]):
        cli.stop(f"The calendar has no {params['city']}, only {', '.join(night['city'] for night in nights)}.")
    return [night | {"date": params["date"] or night["date"]} for night in chosen]


@task
def list_dates(nights: list[Night]) -> list[str]:
    """Cities that have the same last complete day share the reading of the input."""
    return sorted({night["date"] for night in nights})


@task.sensor(**cli.WAITING, map_index_template="{{ date }}")
def run_input_job(name: str, date: str) -> PokeReturnValue:
    context: Any = get_current_context()
    context["date"] = date
    return cli.step(name, date=date).poked()


@task.sensor(**cli.WAITING)
def train_if_overdue(dates: list[str]) -> PokeReturnValue:
    """Does nothing unless there is no model yet, or the weekly run was missed or failed."""
    return cli.step("catch-up", date=dates[0]).poked()


@task(retries=0, multiple_outputs=False, map_index_template="{{ date }}")  # The second try is each city's own.
def run_city_job(name: str, date: str, nights: list[Night]) -> Outcomes:
    context: Any = get_current_context()
    context["date"] = date  # The task's label in the grid.
    cities = [night["city"] for night in nights if night["date"] == date]
    reply = cli.step(name, override=context["params"]["override"], city=cities, date=date)
    if reply.code in (cli.REJECTED, cli.NOT_THERE_YET):
        raise AirflowSkipException("No city can go on. Each one's own task says why.")
    return _outcomes(reply)


@task.sensor(**cli.WAITING, outlets=[cli.RELEASE], map_index_template="{{ city }}")
def release(night: Night, dates: list[str]) -> bool:
    """Announces the city's release, after building it alone if it has none from the jobs before."""
    context: Any = get_current_context()
    context["city"] = night["city"]
    together = context["ti"].xcom_pull(task_ids=f"date.{_LAST_JOB}", map_indexes=dates.index(night["date"]))
    outcome = (together or {}).get(night["city"])
    if not outcome or outcome["result"] == "blocked":
        reply = cli.step(_LAST_JOB, override=context["params"]["override"], **night)
        if reply.code == cli.NOT_THERE_YET:
            return False
        (outcome,) = _outcomes(reply).values()
    note_pages(outcome["pages"])
    if outcome["result"] != "live":
        raise AirflowSkipException("The release is stored, but the city is held or a later date is live.")
    context["outlet_events"][cli.RELEASE].extra = night | {"release_id": outcome["release_id"]}
    return True


@dag(schedule=cli.schedule("NIGHTLY", "0 2 * * *"), params=_FORM, doc_md=__doc__, max_active_runs=2, **cli.DEFAULTS)
def firstbite_nightly() -> None:
    nights = choose_cities(read_calendar())
    dates = list_dates(nights)
    reading = [
        run_input_job.override(task_id=name, doc_md=title).partial(name=name).expand(date=dates)
        for name, title in INPUT_JOBS.items()
    ]
    # A city still publishes, with the old model, if training fails. The run then shows as failed.
    training, model_settled = train_if_overdue(dates), EmptyOperator(task_id="model_settled", trigger_rule="all_done")
    chain(*reading, training, [model_settled, EmptyOperator(task_id="model_is_current")])

    jobs_settled = EmptyOperator(task_id="jobs_settled", trigger_rule="all_done")

    @task_group(group_id="date")
    def each_date(date: str) -> None:
        tasks = {
            name: linked(run_city_job.override(task_id=name, doc_md=title)(name, date, nights), "Validation")
            for name, title in (RUN_JOBS | CITY_JOBS).items()
            if name not in _QUICK_JOBS
        }
        chain(reading[-1], *tasks.values(), jobs_settled)
        model_settled >> tasks["posterior"]

    @task_group(group_id="city")  # A task that is mapped by itself loses its links.
    def each_city(night: Night) -> None:
        linked(release(night, dates), "Validation", "Report")

    each_date.expand(date=dates)
    cities = each_city.expand(night=nights)
    [reading[-1], model_settled, jobs_settled] >> cities
    # A teardown task runs whatever has failed, and does not count towards the run's state.
    cities >> cli.send_alerts().as_teardown()


firstbite_nightly()
