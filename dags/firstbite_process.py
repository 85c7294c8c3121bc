"""Runs a command so that nothing it starts outlives the task, however the task is stopped."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_GRACE_SECONDS = 3  # For a wrapper such as `docker run` to pass a SIGTERM on.
# It leads the process group. Its input ends when the task does, even by a SIGKILL, which no Python code can answer.
_GUARD = f"trap '' TERM; read -r line; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"


def run_command(command: list[str]) -> tuple[int, str, str]:
    """Returns the exit code, the output, and the last lines of standard error, all of which goes to the task's log."""
    lines: deque[str] = deque(maxlen=40)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with _exiting_on_sigterm(), _process_group() as group:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                process_group=group,
            )
            try:
                for line in process.stderr or ():
                    sys.stdout.write(line)
                    lines.append(line)
                process.wait()
            except BaseException:  # A timeout comes as one that is no Exception.
                os.killpg(group, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                raise
        output.seek(0)
        return process.returncode, output.read(), "".join(lines)


@contextmanager
def _process_group() -> Iterator[int]:
    with subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0) as guard:
        try:
            yield guard.pid
        finally:
            os.killpg(guard.pid, signal.SIGKILL)


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """A task that is cleared or marked failed gets a SIGTERM, at which Airflow's handler lets a @task carry on."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
