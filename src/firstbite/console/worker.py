"""Runs one job's command, and copies its output and exit code to the store, where any console can read them."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import IO

from firstbite.console.jobs import read_job
from firstbite.errors import FirstbiteError
from firstbite.store.files import Files
from firstbite.store.locations import open_files

_MAX_OUTPUT = 1_000_000


def run(store: Files, path: str, arguments: Sequence[str]) -> None:
    job, was_stopped = read_job(store, path), False
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        command = subprocess.Popen(
            [sys.executable, "-P", "-m", "firstbite", *arguments],
            stdout=stdout,
            stderr=stderr,
            env=os.environ | {"PYTHONUTF8": "1", "TTY_COMPATIBLE": "0", "NO_COLOR": "1"},
            process_group=0,
        )

        def save() -> None:
            state = {"exit_code": command.returncode, "was_stopped": was_stopped, "seen_at": datetime.now(UTC)}
            output = {"stdout": _tail(stdout), "stderr": _tail(stderr)}
            store.write(path, job.model_copy(update=state | output).to_bytes())

        while command.poll() is None:
            with suppress(FirstbiteError):  # The store may be back before the command ends.
                save()
                if store.exists(job.stop_path):
                    # The first signal lets it tidy up. A release is whole or absent, however it ends.
                    os.killpg(command.pid, signal.SIGKILL if was_stopped else signal.SIGINT)
                    was_stopped = True
            with suppress(subprocess.TimeoutExpired):
                command.wait(10 if was_stopped else 1 + store.poll_seconds)
        save()
        store.delete(job.stop_path)


def _tail(file: IO[bytes]) -> str:
    start = max(0, os.fstat(file.fileno()).st_size - _MAX_OUTPUT)
    return os.pread(file.fileno(), _MAX_OUTPUT, start).decode(errors="replace")


if __name__ == "__main__":
    run(open_files(sys.argv[1]), sys.argv[2], sys.argv[3:])
