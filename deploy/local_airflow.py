"""`make airflow`: the DAGs on the demo's data, with no Docker, listening on this machine only.

`airflow standalone` would also open its log servers to every interface, so this starts the three services itself.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

_BIN = Path(sys.executable).parent
_SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])
_START_SECONDS = 300


def environment(home: Path, port: int, source: object, store: object) -> dict[str, str]:
    """Whatever the caller's own environment sets wins, except where Airflow lives and listens."""
    defaults = {
        "AIRFLOW__CORE__DAGS_FOLDER": str(files("firstbite.dags")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
        "AIRFLOW_VAR_FIRSTBITE_INPUT": str(source),
        "AIRFLOW_VAR_FIRSTBITE_STORE": str(store),
        # The demo's days are not today's, so nothing runs until someone asks.
        **{f"FIRSTBITE_{name}_CRON": "" for name in ("NIGHTLY", "WEEKLY", "HOUSEKEEPING")},
    }
    fixed = {
        "PATH": f"{_BIN}{os.pathsep}{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
    }
    return defaults | dict(os.environ) | fixed


@contextmanager
def running(env: Mapping[str, str]) -> Iterator[str]:
    """Yields the admin's password once Airflow answers. Each service logs to a file in its home."""
    home = Path(env["AIRFLOW_HOME"])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:

        def start(*words: str) -> subprocess.Popen[bytes]:
            log = stack.enter_context((home / f"{words[0]}.log").open("wb"))
            process = subprocess.Popen(["airflow", *words], env=env, stdout=log, stderr=log, start_new_session=True)
            stack.callback(_stop, process)
            return process

        if start("db", "migrate").wait():
            raise SystemExit(f"Airflow's database could not be set up. See {home / 'db.log'}.")
        services = [start(*words) for words in _SERVICES]
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(env["AIRFLOW__API__BASE_URL"]):
            if time.monotonic() > deadline or any(service.poll() is not None for service in services):
                raise SystemExit(f"Airflow did not start. Is its port taken? The logs are in {home}.")
            time.sleep(1)
        yield json.loads((home / "simple_auth_manager_passwords.json.generated").read_text())["admin"]


def _is_healthy(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"{url}/api/v2/monitor/health", timeout=10) as reply:
        health = json.load(reply)
        return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor"))
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(15)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home, demo = Path(".airflow").absolute(), Path("firstbite-demo").absolute()
    if "AIRFLOW_VAR_FIRSTBITE_INPUT" not in os.environ and not (demo / "store").exists():
        subprocess.run([_BIN / "firstbite", "demo", demo], check=True)
    env = environment(home, int(os.environ.get("PORT", "8080")), demo / "input", demo / "store")
    with suppress(KeyboardInterrupt), running(env) as password:
        subprocess.run([_BIN / "firstbite", "status", "--store", env["AIRFLOW_VAR_FIRSTBITE_STORE"]], check=False)
        print(f"\nAirflow is at {env['AIRFLOW__API__BASE_URL']}. Sign in as admin, with the password {password}")
        print("Trigger firstbite_nightly with a date shown above. Ctrl-C stops it all.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
