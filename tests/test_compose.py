"""No Docker engine is needed: Compose itself validates the file."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from servers import require

ROOT = Path(__file__).parents[1]


def test_the_file_is_valid_binds_to_localhost_and_holds_no_secret(tmp_path):
    command = [require("docker-compose"), "config", "--format", "json"]
    for name in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / name, tmp_path)
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
    assert "run make .env" in subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stderr

    subprocess.run(["make", ".env"], cwd=tmp_path, check=True, capture_output=True)
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().split())
    assert ((tmp_path / ".env").stat().st_mode & 0o777, len(set(secrets.values()))) == (0o600, 6)
    services = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))["services"]
    assert {"postgres", "s3", "seed", "spark-master", "spark-worker", "airflow-scheduler"} <= services.keys()
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            if any(word in name for word in ("SECRET", "PASSWORD", "KEY", "CONN")):
                assert any(secret in value for secret in secrets.values()), name
