"""A client that is made before a fork, as under gunicorn's preload."""

import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import pytest

import old_store
from faulty_s3 import faulty_network
from firstbite.store.locations import open_files
from servers import wait_until
from shop import request

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*use of fork", "ignore:os.fork.. was called")]


def in_child(work):
    """Whether it gave a true value there. A hang ends in SIGALRM."""
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        os._exit(0 if work() else 1)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(2)


def test_a_child_has_its_own_connection_to_s3(bucket, s3_endpoint, monkeypatch):
    with faulty_network(s3_endpoint, monkeypatch, []) as requests:
        (files := open_files(bucket)).write("a", b"1")
        assert in_child(lambda: files.read("a") == b"1")
        assert files.read("a") == b"1"
    before, child, after = (port for port, _ in requests)
    assert before == after != child


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_child_forked_while_a_thread_reads_the_log_sees_a_block(live, is_loaded):
    client = live.client()
    if is_loaded:
        client.refresh()
    live.command("block", "--restaurant", "Puri-0")
    # Reading a pipe holds the thread where it is, with the client's locks.
    entry = live.store / "public/log/Puri/3.json"
    whole = entry.rename(live.store / "entry").read_bytes()
    os.mkfifo(entry)
    thread = threading.Thread(target=live.feed, kwargs={"client": client})
    thread.start()
    with entry.open("wb", buffering=0) as pipe:
        (live.store / "entry").replace(entry)
        is_seen = in_child(lambda: "Puri-0" not in live.feed(client=client))
        pipe.write(whole)
    thread.join()
    assert is_seen
    wait_until(lambda: "Puri-0" not in live.feed(client=client), 5)


@pytest.mark.parametrize("warm_up", ["feed", "none"])
def test_a_child_serves_and_loads_trees_after_its_parent_has_loaded_some(tmp_path, warm_up):
    now, later = old_store.unpack(tmp_path / "now"), old_store.unpack(tmp_path / "later")
    assert later.command("rollback").code == 0  # To a release with another model.
    before = now.client().feed(request())
    # In a process of its own, since other tests start OpenMP's threads in this one. One core would start none.
    service = [sys.executable, Path(__file__).parents[1] / "support" / "preloaded_service.py", now.store, later.store]
    env = os.environ | {"OMP_NUM_THREADS": "4"}
    result = subprocess.run(
        [*service, json.dumps(request()), warm_up], env=env, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    kept, reloaded = map(json.loads, result.stdout.splitlines())
    assert len({kept.pop("trees"), reloaded.pop("trees")} - {None}) == 2
    assert kept == before != reloaded
    assert reloaded == later.client().feed(request())
