"""Runs each service of docker-compose.yml as a process, with its own command and environment, and uses the stack.

test_compose.py starts this in namespaces of its own, with a folder that holds the image's files and compose.json.
"""

import json
import os
import re
import socket
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import httpx

from airflow_api import Api
from servers import is_listening, wait_until

CITY, DAY = "Bhubaneswar", "2027-03-14"  # The demo's new city, and its last day.
START_SECONDS = 900
# What the two stock images do around their command. PostgreSQL refuses to run as root.
ENTRYPOINTS = {
    "chrislusf/seaweedfs": ["weed"],
    "postgres": [
        *("unshare", "--map-user=nobody", "sh", "-ec"),
        """
        export PGDATA=/var/lib/postgresql/data
        echo "$POSTGRES_PASSWORD" > ~/password
        initdb --username="$POSTGRES_USER" --pwfile ~/password --auth=scram-sha-256 --encoding=UTF8 --no-sync
        echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
        exec postgres -k '' -h '*'
        """,
    ],
}


class Stack:
    def __init__(self, root):
        self.root, self.processes = root, {}
        # Compose prints a literal dollar sign doubled, as it is written.
        self.services = json.loads((root / "compose.json").read_text().replace("$$", "$"))["services"]

    def up(self):
        (hosts := self.root / "hosts").write_text(
            f"127.0.0.1 localhost {socket.gethostname()} {' '.join(self.services)}\n"
        )
        subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        volumes = [volume["target"] for service in self.services.values() for volume in service.get("volumes", [])]
        for folder in "/logs", "/tmp", *volumes:
            Path(f"{self.root}{folder}").mkdir(parents=True, exist_ok=True)
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    self.wait_until_healthy(other)
                elif need["condition"] == "service_completed_successfully":
                    assert self.processes[other].wait(START_SECONDS) == 0, f"{other} failed"
            self.start(name)
        for service in self.services.values():
            for port in service.get("ports", []):
                wait_until(lambda port=port: self.is_up() and is_listening(port["target"]), START_SECONDS)

    def start(self, name):
        service = self.services[name]
        entrypoint = ENTRYPOINTS[service["image"].partition(":")[0]] if "image" in service else []
        self.processes[name] = self._run(name, [*entrypoint, *(service["command"] or [])])

    def wait_until_healthy(self, name):
        kind, *words = self.services[name]["healthcheck"]["test"]
        check = words if kind == "CMD" else ["sh", "-c", *words]
        wait_until(lambda: self.is_up() and self._run(name, check).wait() == 0, START_SECONDS)

    def is_up(self):
        ended = {name: process.poll() for name, process in self.processes.items() if process.poll() is not None}
        assert ended.items() <= {("seed", 0), ("airflow-init", 0)}, f"Services have ended: {ended}"
        return True

    def _run(self, name, command):
        env = {"PATH": f"/opt/firstbite/.venv/bin:{os.environ['PATH']}", "HOME": "/home/firstbite"}
        env |= self.services[name].get("environment", {})
        with (self.root / "logs" / name).open("a") as log:
            return subprocess.Popen(
                list(map(self._rooted, command)),
                env={variable: self._rooted(value) for variable, value in env.items()},
                cwd=self.root / "opt/firstbite",
                stdout=log,
                stderr=log,
            )

    def _rooted(self, text):
        """Moves a container's own paths into the test's folder."""
        paths = r"(?<![^\s=])(/opt/firstbite|/home/firstbite|/var/lib/postgresql|/data\b|/tmp/spark)"
        return re.sub(paths, lambda path: f"{self.root}{path[0]}", text)


def main(root):
    secrets = dict(line.split("=") for line in (root / ".env").read_text().split())
    stack, web = Stack(root), httpx.Client(timeout=120, trust_env=False)
    stack.up()

    def post(path, body):
        headers = {"Authorization": f"Bearer {secrets['SERVE_TOKEN']}"}
        return web.post(f"http://serve:8000{path}", json=body, headers=headers).raise_for_status().json()

    stack.wait_until_healthy("serve")
    request = {"request_id": "stack", "city": CITY, "at": f"{DAY}T13:00:00+05:30", "area": "Patia"}
    assert web.post("http://serve:8000/v1/feed", json=request).status_code == 401
    feed = post("/v1/feed", request)
    seen = {"receipt": feed["receipt"], "restaurant_ids": [item["restaurant_id"] for item in feed["items"]]}
    assert post("/v1/events", {"seen": [seen]})["impressions"] == 10
    stack.processes["serve"].terminate()  # That seals the events, without the wait.
    assert stack.processes["serve"].wait(30) == 0
    stack.start("serve")
    stack.wait_until_healthy("serve")
    assert post("/v1/feed", request)["release_id"] == feed["release_id"]

    assert web.get("http://console:8600/healthz").status_code == 200
    wait_until(lambda: web.get("http://spark-master:8081/json/").json()["aliveworkers"] == 1, START_SECONDS)

    # The ten views are all that is new in the input, so a new release shows that the night read them.
    airflow = Api("http://airflow-api:8080", secrets["AIRFLOW_PASSWORD"])
    wait_until(lambda: "firstbite_nightly" in str(airflow.call("/api/v2/dags")), START_SECONDS)
    airflow.finish(airflow.trigger("nightly", date=DAY, city=CITY))
    wait_until(lambda: post("/v1/feed", request)["release_id"] != feed["release_id"], 30)
    assert len(post("/v1/feed", request)["items"]) == 10
    assert stack.is_up()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
