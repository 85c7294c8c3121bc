"""No Docker engine is needed: Compose itself validates the file."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from servers import postgres_programs, require

ROOT = Path(__file__).parents[2]


def test_the_file_is_valid_binds_to_localhost_and_holds_no_secret(tmp_path):
    command = [require("docker-compose"), "config", "--format", "json"]
    for name in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / name, tmp_path)
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
    assert "run make .env" in subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stderr

    subprocess.run(["make", ".env"], cwd=tmp_path, check=True, capture_output=True)
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().split())
    assert ((tmp_path / ".env").stat().st_mode & 0o777, len(set(secrets.values()))) == (0o600, 8)
    services = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))["services"]
    assert {"postgres", "s3", "seed", "spark-master", "spark-worker", "airflow-scheduler"} <= services.keys()
    assert {"serve", "console"} <= services.keys()
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            if any(word in name for word in ("SECRET", "PASSWORD", "KEY", "CONN", "TOKEN")):
                assert any(secret in value for secret in secrets.values()), name


@pytest.mark.system
def test_the_stack_goes_from_the_dockerfile_through_a_nightly_dag_to_a_feed_over_http(tmp_path):
    """Without Docker, this leaves out the base images, the Dockerfile's apt and user steps, and the port mappings."""
    for program in "docker-compose", "weed", "java", "wget", "ip":
        require(program)
    image = tmp_path / "opt/firstbite"
    image.mkdir(parents=True)
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, image / name)
    (install,) = re.findall(r"^RUN uv (sync .*)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    arguments = [word for word in install.split() if word != "--no-cache"]  # The cache only spares the downloads.
    env = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")}
    subprocess.run([find_uv_bin(), *arguments, "--quiet", "--python", sys.executable], cwd=image, env=env, check=True)

    for name in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(["make", ".env"], cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "compose.json").open("w") as resolved:
        command = [require("docker-compose"), "config", "--format", "json"]
        subprocess.run(command, cwd=tmp_path, stdout=resolved, check=True)

    # In a network of its own, with nothing but loopback, each service can bind the address and port that it names.
    # When the script ends, its process namespace takes every service with it.
    command = [require("unshare"), "--map-root-user", "--net", "--mount-proc", "--pid", "--kill-child"]
    command += [sys.executable, Path(__file__).parents[1] / "support" / "compose_stack.py", tmp_path]
    env |= {"PATH": f"{postgres_programs()}{os.pathsep}{env['PATH']}", "PYTHONPATH": str(ROOT / "deploy")}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=3600)
    assert result.returncode == 0, f"{result.stdout}{result.stderr}The services' logs are in {tmp_path / 'logs'}."
