"""Parses the DAGs, and then runs `dag.test()` for each line of standard input. Each reply is a line of JSON."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # Airflow logs to standard output.


def reply(**fields):
    print(json.dumps(fields), file=replies, flush=True)


def parse():
    from airflow.dag_processing.dagbag import BundleDagBag
    from airflow.serialization.serialized_objects import DagSerialization
    from airflow.timetables.base import DataInterval, TimeRestriction
    from airflow.utils import db

    db.initdb()
    folder, before = os.environ["AIRFLOW__CORE__DAGS_FOLDER"], set(sys.modules)
    os.environ["FIRSTBITE_WEEKLY_CRON"] = "0 6 * * 1"
    bag = BundleDagBag(folder, bundle_path=folder, bundle_name="dags-folder")
    imported = sorted(set(sys.modules) - before)

    weekly, now = DagSerialization.from_dict(DagSerialization.to_dict(bag.dags["firstbite_weekly"])), datetime.now(UTC)
    from airflow.sdk.timezone import coerce_datetime

    last_run = DataInterval.exact(coerce_datetime(now - timedelta(30)))
    due = weekly.timetable.next_dagrun_info(
        last_automated_data_interval=last_run, restriction=TimeRestriction(None, None, weekly.catchup)
    )
    wait = (due.run_after - now).total_seconds() / 86_400
    hours = {
        name: [
            limit and limit / timedelta(hours=1)
            for limit in (dag.dagrun_timeout, *(one.execution_timeout for one in dag.tasks))
        ]
        for name, dag in bag.dags.items()
    }
    reply(
        timeouts=hours,
        dags=sorted(bag.dags),
        errors=bag.import_errors,
        imported=imported,
        days_to_the_next_weekly_run=wait,
    )
    return bag.dags


def run(dag, at, conf, variables):
    from airflow.models.asset import AssetEvent
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session
    from sqlalchemy import select

    os.environ.update({f"AIRFLOW_VAR_FIRSTBITE_{name.upper()}": value for name, value in variables.items()})
    done = dag.test(logical_date=at and datetime.fromisoformat(at), run_conf=conf)
    tasks = {one.task_id + f"[{one.map_index}]" * (one.map_index >= 0): one for one in done.get_task_instances()}
    with create_session() as session:
        events = session.scalars(select(AssetEvent).where(AssetEvent.source_run_id == done.run_id))
        results = session.scalars(select(XComModel).where(XComModel.run_id == done.run_id)).all()
        reply(
            state=done.state,
            tasks={name: one.state for name, one in tasks.items()},
            tries={name: one.try_number for name, one in tasks.items()},
            events=[event.extra for event in events],
            results={one.task_id: one.value for one in results if one.key == "return_value"},
            links={
                f"{one.task_id} {one.key}": one.value
                for one in results
                if one.key.startswith("_link") and one.map_index < 1
            },
        )


dags = parse()
dags["firstbite_nightly"].get_task("city.release").poke_interval = 1  # No test waits ten minutes for a late city.
for line in sys.stdin:
    name, *arguments = json.loads(line)
    run(dags[name], *arguments)
