import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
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
