"""A client that is made before a fork, as under gunicorn's preload."""

import os
import signal
import sys
import threading
import traceback

import pytest

from faulty_s3 import faulty_network
from firstbite.store.locations import open_files
from servers import wait_until

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork", "ignore:os.fork.. was called")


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
