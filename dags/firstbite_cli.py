"""How the DAGs call firstbite: as a process, so that it may live in an environment of its own.

The settings are Airflow Variables, read when a task runs. docs/airflow.md lists them.
"""

import os
import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from firstbite_links import note_pages
from firstbite_process import run_command

try:
    from airflow.sdk import Asset, CronTriggerTimetable, PokeReturnValue, Variable, get_current_context, task
    from airflow.sdk.exceptions import AirflowFailException
except ImportError as error:
    raise ImportError("firstbite's DAGs need Airflow 3.2 or later. Upgrade Airflow.") from error

RELEASE = Asset("firstbite_release")
REJECTED, NOT_THERE_YET = 3, 4
_WILL_FAIL_AGAIN = (2, REJECTED)
# Airflow has no timeout of its own, so a hung task would hold its run's place for ever. A sensor has it for each look.
TASK_TIMEOUT = timedelta(minutes=float(os.environ.get("FIRSTBITE_TASK_TIMEOUT_MINUTES") or 180))

DEFAULTS: dict[str, Any] = {
    "catchup": False,  # After an outage, the latest missed run still happens. It covers the days before it.
    "tags": ["firstbite"],
    "default_args": {"retries": 3, "retry_delay": timedelta(minutes=10), "execution_timeout": TASK_TIMEOUT},
    "dagrun_timeout": max(timedelta(hours=23), 4 * TASK_TIMEOUT),  # A night makes way for the next.
}
# It gives up its slot between looks. Cities look one at a time, because the first reads new input for all of them.
WAITING: dict[str, Any] = {
    "mode": "reschedule",
    "poke_interval": timedelta(minutes=10),
    "timeout": timedelta(hours=18),
    "max_active_tis_per_dagrun": 1,
}


def schedule(name: str, cron: str) -> CronTriggerTimetable | None:
    """From the environment, since a DAG file must not ask the database while it is parsed."""
    cron = os.environ.get(f"FIRSTBITE_{name}_CRON", cron)
    zone = os.environ.get("FIRSTBITE_CRON_TIMEZONE", "UTC")
    return CronTriggerTimetable(cron, timezone=zone, run_immediately=True) if cron else None


@dataclass(frozen=True)
class Reply:
    code: int
    output: str
    error: str

    def check(self) -> Reply:
        """Rejected data and wrong usage fail at once. Late input, a kill and a crash are tried again."""
        if self.code in _WILL_FAIL_AGAIN:
            raise AirflowFailException(self.error)
        if self.code:
            raise RuntimeError(f"firstbite exited with {self.code}. {self.error}")
        return self

    def poked(self) -> PokeReturnValue:
        return PokeReturnValue(is_done=self.code != NOT_THERE_YET and bool(self.check()))


def stop(sentence: str) -> NoReturn:
    """Fails a task that has no retries. Airflow would log any other exception with a traceback."""
    print(sentence, flush=True)
    raise SystemExit(1)


def is_worth_retrying(reply: Reply) -> bool:
    """Whether waiting may help, and the task has a try left."""
    instance = get_current_context()["ti"]
    return reply.code not in (0, *_WILL_FAIL_AGAIN) and instance.try_number <= instance.max_tries


def firstbite(*words: str, using: tuple[str, ...], **options: object) -> Reply:
    """`using` names the Variables to pass on as options. No shell sees the arguments, so people's text stays text."""
    chosen = {name: Variable.get(f"firstbite_{name}", default=None) for name in using} | options
    if missing := [f"firstbite_{name}" for name in ("input", "store") if name in using and not chosen[name]]:
        raise AirflowFailException(f"Set the Airflow Variable {' and '.join(missing)} to a folder or an s3:// URL.")
    command = [*shlex.split(Variable.get("firstbite_command", default="firstbite")), *words]
    for name, value in chosen.items():
        flag, values = f"--{name.replace('_', '-')}", value if isinstance(value, list) else [value]
        command += [flag if each is True else f"{flag}={each}" for each in values if each]
    print("Running:", shlex.join(command), flush=True)
    try:
        code, output, last_lines = run_command(command)
    except (FileNotFoundError, PermissionError) as error:
        raise AirflowFailException(f"Cannot start {command[0]}. Set the Variable firstbite_command.") from error
    note_pages(output + last_lines)
    _, marker, reason = last_lines.partition("Error: ")
    return Reply(code, output, (reason if marker else last_lines).strip())


READING = ("input", "config")
BUILDING = (*READING, "store", "engine", "spark_master")


def step(name: str, **options: object) -> Reply:
    run = get_current_context()["dag_run"]
    return firstbite("step", name, using=BUILDING, run=f"{run.dag_id} {run.run_id}", **options)


@task(retries=0)
def send_alerts() -> None:
    """One that is not delivered is sent by the next call, and fails nothing."""
    print(firstbite("alerts", using=("store",)).output)


def plan() -> Reply:
    """A manual run may have no logical date. Either way it is a moment, which each city turns into its own day."""
    run = get_current_context()["dag_run"]
    return firstbite("plan", using=READING, at=(run.logical_date or run.run_after).isoformat())
