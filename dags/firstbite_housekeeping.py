"""Prunes the store, sends alerts, and fails if a live release or its model is too old or damaged."""

import firstbite_cli as cli
from airflow.sdk import dag, task


@task
def prune() -> None:
    print(cli.firstbite("prune", using=("store",)).check().output)


@task(retries=0)
def check_ages() -> None:
    reply = cli.firstbite("status", using=("store",))
    print(reply.output)
    reply.check()


@dag(schedule=cli.schedule("HOUSEKEEPING", "0 12 * * *"), doc_md=__doc__, max_active_runs=1, **cli.DEFAULTS)
def firstbite_housekeeping() -> None:
    prune()
    check_ages()
    cli.send_alerts()


firstbite_housekeeping()
