"""Ends a job that no worker takes. Spark itself would wait for ever, and says so only in a log level that is off."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from firstbite import progress
from firstbite.errors import UnreachableError, UsageError

_WAIT_SETTING = "spark.firstbite.executorWaitSeconds"
_SAY_AFTER_SECONDS = 10


def setting(context: Any, name: str, default: int) -> int:
    """Returns a whole number from Spark's own settings."""
    if not (written := context.getConf().get(name, str(default))).isdecimal():
        raise UsageError(f"{name} is {written!r}. Give a whole number.")
    return int(written)


@contextmanager
def executors_required(context: Any) -> Iterator[None]:
    if context.master.startswith("local"):
        yield
        return
    # YARN and Kubernetes queue jobs and add machines, and cannot be asked whether they will.
    limit = max(1, setting(context, _WAIT_SETTING, 60 if context.master.startswith("spark:") else 900))
    done, starved = threading.Event(), threading.Event()

    def watch() -> None:
        waited, has_its_turn = 0, False
        while not done.wait(1):
            if _has_executors(context) or not context.statusTracker().getActiveJobsIds():
                waited, has_its_turn = 0, False
                continue
            if waited % 60 == _SAY_AFTER_SECONDS:
                progress.say(f"Waiting for a free worker on {context.master}.")
            if waited % limit == 0:
                if has_its_turn:  # And has had it since the last look, which is time enough to start an executor.
                    starved.set()
                    context.cancelAllJobs()
                has_its_turn = not _is_busy(context)
            waited += 1

    threading.Thread(target=watch, name="firstbite", daemon=True).start()
    try:
        yield
    except Exception as error:
        if not starved.is_set():
            raise
        raise UnreachableError(
            f"No worker of {context.master} took the job in {limit} s. Start one with at least spark.executor.memory "
            f"and spark.executor.cores to give, or raise {_WAIT_SETTING}."
        ) from error
    finally:
        done.set()


def _has_executors(context: Any) -> bool:
    return bool(context._jsc.sc().getExecutorMemoryStatus().size() > 1)  # The driver is one of them.


def _is_busy(context: Any) -> bool:
    """Whether a standalone cluster has workers, and an earlier application, such as another city's, to serve first."""
    for address in context.master.removeprefix("spark://").split(",") if context.master.startswith("spark:") else ():
        with suppress(Exception):  # Spark has no public way to ask. With no answer, the limit holds.
            state = _master_state(context, f"spark://{address}")
            # The reply leaves out which cores are in use. An application's id starts with the time that it came.
            if len(state.workers()) and any(app.id() < context.applicationId for app in state.activeApps()):
                return True
    return False


def _master_state(context: Any, master: str) -> Any:
    jvm, settings = context._jvm, context._jsc.sc().conf()
    spark, is_client = jvm.org.apache.spark, True
    secret_file = getattr(spark.SecurityManager, "$lessinit$greater$default$3")()  # Scala's name for a default.
    security = spark.SecurityManager(settings, jvm.scala.Option.empty(), secret_file)
    rpc = spark.rpc.RpcEnv.create("firstbite", settings.get("spark.driver.host"), 0, settings, security, is_client)
    try:
        question = getattr(getattr(spark.deploy, "DeployMessages$RequestMasterState$"), "MODULE$")
        endpoint = rpc.setupEndpointRef(spark.rpc.RpcAddress.fromSparkURL(master), "Master")
        return endpoint.askSync(question, jvm.scala.reflect.ClassTag.Any())
    finally:
        rpc.shutdown()
