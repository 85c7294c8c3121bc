"""The real servers that tests start, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

BIN = Path(sys.executable).parent


def require(program, path=None):
    """A missing program skips the test, except in CI, where everything must run."""
    if found := shutil.which(program, path=path):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s"
        time.sleep(min(2, seconds / 500))
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, **options):
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, start_new_session=True, **options)
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, os.pread(log.fileno(), 5000, 0).decode()
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def s3_server():
    port = free_port()
    with serving([BIN / "moto_server", "--host", "127.0.0.1", "--port", port], port):
        yield f"http://127.0.0.1:{port}"


def postgres_programs():
    """The folder of PostgreSQL's server, which Debian keeps off the PATH."""
    folders = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
    return Path(require("initdb", folders)).parent


@contextmanager
def postgres():
    initdb, port = postgres_programs() / "initdb", free_port()
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, **user)
        setup = [initdb, "--username=airflow", "--auth=trust", "--encoding=UTF8", "--no-sync", data]
        subprocess.run(setup, check=True, capture_output=True, cwd=data, **user)
        command = [initdb.with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", data, "-F"]
        with serving(command, port, cwd=data, **user):
            yield f"postgresql+psycopg://airflow@127.0.0.1:{port}/postgres"


@contextmanager
def spark_cluster(folder, workers):
    """Yields the master's URL and that of its status page."""
    require("java")
    env = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PATH": f"{BIN}:{os.environ['PATH']}",
    }
    port, page = free_port(), free_port()
    master, launch = f"spark://127.0.0.1:{port}", [BIN / "spark-class"]
    with ExitStack() as stack:
        command = [
            *launch,
            "org.apache.spark.deploy.master.Master",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "--webui-port",
            page,
        ]
        stack.enter_context(
            serving(command, page, env=env | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"})
        )
        for n in range(workers):
            size, own_page = ["--cores", 1, "--memory", "2g", "--work-dir", folder / f"worker-{n}"], free_port()
            command = [*launch, "org.apache.spark.deploy.worker.Worker", "-h", "127.0.0.1", "--webui-port", own_page]
            stack.enter_context(serving([*command, *size, master], own_page, env=env))
        yield master, f"http://127.0.0.1:{page}/json/"


class Service:
    """`firstbite serve` on a free port. It is killed on the way out, unless the test has stopped it."""

    def __init__(self, store, *options, workers=1, token=None, program=(sys.executable, "-m", "firstbite")):
        command = [*program, "serve", "--store", store, "--port", 0, "--workers", workers, *options]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | {"FIRSTBITE_SERVE_TOKEN": token or ""},
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            start_new_session=True,
        )
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def __enter__(self):
        line = self.process.stdout.readline()
        assert line, self.log()
        self.url = line.split()[-1]
        self.http = httpx.Client(base_url=self.url, headers=self._headers, timeout=60, trust_env=False)
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self.process.stdout.close()
        self._errors.close()

    def post(self, path, body, **query):
        """The answer to a request that must succeed."""
        answer = self.http.post(path, json=body, params=query)
        assert answer.status_code == 200, f"{answer.text}\n{self.log()}"
        return answer.json()

    def log(self):
        return os.pread(self._errors.fileno(), 1_000_000, 0).decode()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
