import json
import os
import re
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

import firstbite
from firstbite.simulate.story import NEW_TOWN
from servers import Service
from shop import ids, request

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FOLDERS = {"src/firstbite": "firstbite"} | {
    name: f"firstbite/{name}" for name in ("dags", "jobs", "sql", "expectations", "models")
}


def test_the_wheel_holds_every_file_and_runs_the_demo_outside_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for path in (source / folder).rglob("*.*")
        if path.suffix != ".md"
    }
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(installed)

    # -S skips the .pth file that points at the checkout, so only the wheel's copy can be imported.
    path = os.pathsep.join([str(installed), *site.getsitepackages()])
    command = [sys.executable, "-S", "-m", "firstbite", "demo"]
    demo = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "simulated" in demo.stdout
    assert "a new veg user in Patia at 08:00" in demo.stdout
    assert "non_veg" not in demo.stdout.split("\n\n")[1]

    # Airflow's own environment need not have firstbite: the folder is all that it takes.
    command[-1] = "dags"
    dags = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, text=True).strip()
    assert Path(dags) == installed / "firstbite" / "dags"
    parse = "import sys; from airflow.dag_processing.dagbag import BundleDagBag as Bag; folder = sys.argv[1]\n"
    parse += "bag = Bag(folder, bundle_path=folder, bundle_name='b'); print(len(bag.dags), bag.import_errors)"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(site.getsitepackages()), "AIRFLOW_HOME": str(tmp_path / "home")}
    assert subprocess.check_output([sys.executable, "-S", "-c", parse, dags], env=env, text=True).endswith("5 {}\n")


def test_the_small_distribution_has_the_whole_ones_version_and_bounds():
    whole, small = (tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"] for name in (".", "skinny"))
    assert [small[key] for key in ("version", "requires-python")] == [whole["version"], whole["requires-python"]]
    assert small["optional-dependencies"]["s3"] == whole["optional-dependencies"]["s3"]
    bounds = {Requirement(line).name: Requirement(line).specifier for line in whole["dependencies"]}
    for needed in map(Requirement, small["dependencies"]):
        assert needed.name in ("httptools", "uvloop") or needed.specifier == bounds[needed.name]  # uvicorn[standard]'s


def test_the_manuals_small_install_is_under_450_mb_and_serves_a_trained_model(launch, tmp_path):
    for name in "src", "models", "skinny":
        ignored = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True, ignore=ignored)
    for name in "pyproject.toml", ".python-version":  # uv takes settings from them.
        shutil.copy(ROOT / name, tmp_path)
    install = re.search(r"```console\n(.*?)source ", (ROOT / "docs/serving.md").read_text(), re.DOTALL)[1]
    env = os.environ | {"PATH": f"{Path(find_uv_bin()).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", install], cwd=tmp_path, env=env, check=True, capture_output=True)
    shutil.rmtree(tmp_path / "src")
    assert int(subprocess.check_output(["du", "-sk", tmp_path / "feeds"]).split()[0]) * 1024 < 450e6

    command, client = tmp_path / "feeds/bin/firstbite", firstbite.Client(launch / "store")
    assert subprocess.check_output([command, "--version"], text=True).startswith("firstbite-skinny ")
    assert subprocess.run([command, "run"], capture_output=True).returncode == 2
    asked = request(city=NEW_TOWN.name, recent_searches=["biryani"], recent_opens=["nobody"])
    assert client.release(NEW_TOWN.name).manifest.model.trained_through
    ranked = subprocess.check_output(
        [command, "rank", "--store", launch / "store", "-"], input=json.dumps(asked).encode()
    )
    assert json.loads(ranked) == client.feed(asked)
    with Service(launch / "store", "--log", tmp_path / "log", program=[command]) as service:
        feed = service.post("/v1/feed", asked)
        seen = {"receipt": feed.pop("receipt"), "restaurant_ids": ids(feed)}
        assert feed == client.feed(asked)
        assert service.post("/v1/events", {"seen": [seen]})["impressions"] == 10
        service.stop()
