"""A running Airflow, through its REST API."""

import json
import urllib.request

from servers import wait_until


class Api:
    def __init__(self, url, password):
        self.url, self.headers = url, {"Content-Type": "application/json"}
        token = self.call("/auth/token", {"username": "admin", "password": password})["access_token"]
        self.headers["Authorization"] = f"Bearer {token}"

    def call(self, path, body=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), self.headers)
        with urllib.request.urlopen(request, timeout=120) as reply:
            return json.load(reply)

    def trigger(self, dag, **conf):
        runs = f"/api/v2/dags/firstbite_{dag}/dagRuns"
        return f"{runs}/{urllib.parse.quote(self.call(runs, {'logical_date': None, 'conf': conf})['dag_run_id'])}"

    def finish(self, run):
        wait_until(lambda: self.call(run)["state"] in ("success", "failed"), 1500)
        tasks = self.call(f"{run}/taskInstances")["task_instances"]
        assert self.call(run)["state"] == "success", [(one["task_id"], one["state"]) for one in tasks]
        return tasks
