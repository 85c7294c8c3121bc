"""The parent process: it holds the port, keeps the workers alive, and seals the event log."""

import ipaddress
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors.multiprocess import Multiprocess

from firstbite.errors import FirstbiteError, UsageError
from firstbite.serve.event_log import EventLog
from firstbite.store.city_log import require_cities
from firstbite.store.locations import open_files

logger = logging.getLogger("firstbite")

MIN_TOKEN_LENGTH = 16
_START_SECONDS = 120
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s [%(process)d] %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"firstbite": {"level": "INFO"}},
}


@dataclass(frozen=True)
class ServeOptions:
    store: str
    host: str
    port: int
    workers: int
    personal: bool
    cache_mb: int
    log: str | None
    seal_seconds: int
    token: str | None = field(repr=False)


def serve(options: ServeOptions) -> None:
    """Serves until SIGTERM or SIGINT, and returns once every request that was under way has its answer."""
    require_cities(open_files(options.store))
    if options.token is not None and len(options.token) < MIN_TOKEN_LENGTH:
        raise UsageError(
            f"FIRSTBITE_SERVE_TOKEN needs {MIN_TOKEN_LENGTH} characters. `openssl rand -hex 32` makes one."
        )
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(options))
        receipt_key = None
        if options.log:
            os.umask(os.umask(0) | 0o007)  # The log holds users' ids and places.
            events = EventLog(open_files(options.log))
            receipt_key = events.receipt_key()
            stack.enter_context(_sealing(events, options.seal_seconds))
        # Workers read these as they import their libraries. Each has one core, and all add to one set of metrics.
        metrics = stack.enter_context(TemporaryDirectory(prefix="firstbite-metrics-"))
        os.environ.update(PROMETHEUS_MULTIPROC_DIR=metrics, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        _supervise(partial(_worker_app, options, receipt_key), listener, options.workers)


def _worker_app(options: ServeOptions, receipt_key: bytes | None) -> Any:
    from firstbite.serve.app import create_app  # The parent has no use for the client's libraries.

    return create_app(options, receipt_key)


def _listen(options: ServeOptions) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)[0]
        if not options.token and not ipaddress.ip_address(address[0]).is_loopback:
            raise UsageError(f"Others can reach {options.host}, so set FIRSTBITE_SERVE_TOKEN, or leave out --host.")
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        place = f"{options.host}, port {options.port}"
        raise UsageError(f"Cannot listen on {place}: {error}. Choose another --host or --port.") from None


def _supervise(make_app: Callable[[], Any], listener: socket.socket, workers: int) -> None:
    config = uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=_LOGGING,
        access_log=False,  # A path or a query may hold whatever a caller put there.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than a load balancer's usual minute, so that it never reuses a closing one.
        timeout_lame_duck=1,  # Callers are told to hang up before their connections are closed on them.
        timeout_graceful_shutdown=20,
        timeout_worker_healthcheck=_START_SECONDS,
    )
    _Supervisor(config, [listener]).run()


class _Supervisor(Multiprocess):
    def init_processes(self) -> None:
        """Prints the address once every worker has loaded its releases."""
        super().init_processes()
        for worker in self.processes:
            while not worker.wait_until_ready(1):
                if {signal.SIGINT, signal.SIGTERM} & set(self.signal_queue):
                    return
                if worker.exitcode is not None:
                    self.terminate_all()
                    raise FirstbiteError("A worker could not start. Its error is above.")
        host, port = self.sockets[0].getsockname()[:2]
        print(f"Serving feeds at http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)


@contextmanager
def _sealing(events: EventLog, seconds: int) -> Iterator[None]:
    """Seals at the start, which takes in what a killed service left, then at intervals, and at the end."""
    stopped = threading.Event()

    def seal_until_stopped() -> None:
        while not stopped.wait(seconds):
            try:
                events.seal()
            except FirstbiteError as error:
                logger.warning("The events stay pending until the next try. %s", error)

    events.seal()
    sealer = threading.Thread(target=seal_until_stopped, name="sealer")
    sealer.start()
    try:
        yield
    finally:
        stopped.set()
        sealer.join()
    events.seal()
