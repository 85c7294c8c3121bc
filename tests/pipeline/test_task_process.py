"""However Airflow stops a task, the work that it started stops too."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from servers import wait_until

# As in Airflow's task runner: SIGTERM is answered with nothing, and a timeout is an exception from SIGALRM.
TASK = """
import signal
from firstbite_process import run_command
signal.signal(signal.SIGTERM, lambda *_: None)
signal.signal(signal.SIGALRM, signal.default_int_handler)
run_command(["sh", "-c", "trap '' TERM; sleep 60 & echo $! >&2; wait"])
"""


@pytest.mark.parametrize("how", [signal.SIGALRM, signal.SIGTERM, signal.SIGKILL])
def test_a_wrappers_child_ends_with_the_task(how):
    dags = Path(__file__).parents[2] / "dags"
    with subprocess.Popen([sys.executable, "-uc", TASK], cwd=dags, stdout=subprocess.PIPE) as task:
        work = psutil.Process(int(task.stdout.readline()))
        task.send_signal(how)
        assert task.wait(20) != 0

    def has_ended():
        try:
            return work.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, 20)
