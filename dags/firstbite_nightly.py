"""Builds and publishes each city's release for its own last complete day. One city's failure stops no other."""

import json
from typing import Any

import firstbite_cli as cli
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Param, PokeReturnValue, chain, dag, get_current_context, task, task_group
from airflow.sdk.exceptions import AirflowSkipException
from firstbite_graph import CITY_JOBS, INPUT_JOBS
from firstbite_links import linked

Night = dict[str, str]  # A city and its date.
_BY_CITY: dict[str, Any] = {"map_index_template": "{{ city }}"}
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


def _step(name: str, night: Night) -> cli.Reply:
    context: Any = get_current_context()
    context["city"] = night["city"]  # The task's label in the grid.
    return cli.step(name, override=context["params"]["override"], city=night["city"], date=night["date"])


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


@task.sensor(**cli.WAITING, **_BY_CITY)
def wait_for_input(night: Night) -> PokeReturnValue:
    return _step("wait", night).poked(night)


@task(multiple_outputs=False, **_BY_CITY)
def run_city_job(name: str, night: Night) -> Night:
    """Each job hands the night on to the next, with what has come of it so far."""
    (outcome,) = json.loads(_step(name, night).check().output)["cities"].values()
    return night | {"result": outcome["result"], "release_id": outcome["release_id"]}


@task(outlets=[cli.RELEASE], **_BY_CITY)
def announce(published: dict[str, str]) -> None:
    context: Any = get_current_context()
    context["city"] = published["city"]
    if published["result"] != "live":
        raise AirflowSkipException("The release is stored, but the city is held or a later date is live.")
    context["outlet_events"][cli.RELEASE].extra = {name: published[name] for name in ("city", "date", "release_id")}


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

    @task_group(group_id="city")
    def each_city(night: Night) -> None:
        tasks = {"wait": (night := linked(wait_for_input(night), "Validation", "Report"))}
        for name, title in CITY_JOBS.items():
            tasks[name] = night = linked(
                run_city_job.override(task_id=name, doc_md=title)(name, night), "Validation", "Report"
            )
        reading[-1] >> tasks["wait"]
        model_settled >> tasks["posterior"]
        announce(tasks["publish"])

    # A teardown task runs whatever has failed, and does not count towards the run's state.
    each_city.expand(night=nights) >> cli.send_alerts().as_teardown()


firstbite_nightly()
