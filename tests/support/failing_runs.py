"""Runs commands in processes of their own, which a test can kill at a chosen write, or starve of disk."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from firstbite.store.city_log import CityLog
from firstbite.store.locations import open_files
from firstbite.store.releases import verify
from shop import cli, request

# Forked from a process that has done the imports and nothing else, a run starts at once.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["failing_runs", "warm_imports"])


def start(*arguments, kill_at=None, largest_file=None):
    """`kill_at` is (text, n): SIGKILL comes just before the nth link, rename or delete of a path with that text."""
    process = _PROCESSES.Process(target=_run, args=(arguments, kill_at, largest_file))
    # Some Pythons do not give the server this process's import path, and then it quietly preloads nothing.
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
        process.start()
    return process


def finish(process):
    process.join()
    return process.exitcode


def _run(arguments, kill_at, largest_file):
    text, left = kill_at or ("", -1)

    def count_down(event, values):
        nonlocal left
        if event in ("os.link", "os.rename", "os.remove") and any(text in str(value) for value in values[:2]):
            left -= 1
            if left == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count_down)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.exit(cli(*arguments).code)


@contextmanager
def reader(shop):
    """Loops beside the test. Yields the dates that it saw live, and fails the test on a torn or older release."""
    dates, faults, done = [], [], threading.Event()
    files, client = open_files(shop.store), shop.client()

    def loop():
        try:
            while not done.wait(0.02):
                live = CityLog(files, "Puri").current().live
                verify(files, live)
                assert not dates or live.date >= dates[-1]
                assert len(client.feed(request())["items"]) > 5
                dates.append(live.date)
        except Exception as error:
            faults.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield dates
    finally:
        done.set()
        thread.join()
    assert (faults, bool(dates)) == ([], True)
