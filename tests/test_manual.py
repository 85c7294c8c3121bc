"""Runs the commands that the manual prints, page by page, in a folder such as its reader would have."""

import os
import re
import shutil
import subprocess
from datetime import date, timedelta
from pathlib import Path

import pytest

from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS
from servers import BIN
from shop import cli

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", *(f"docs/{name}.md" for name in ("input", "operating", "launching", "metrics", "experiments")))
# These need a cluster, or weeks of a live test. tests/test_spark.py, test_experiments.py and test_replay.py have them.
ELSEWHERE = ("--spark-master", "firstbite experiment", "firstbite replay")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith(("firstbite", "echo"))]
    return [re.sub(r"\[(--[^]]*)\]", r"\1", line) for line in lines]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    tables = simulate_tables([OLDER_TOWNS[0], NEW_TOWN], LAUNCH - timedelta(14), date(2027, 3, 20), scale=0.25)
    tables["restaurants"].loc[tables["restaurants"].index[-1], "name"] = "Dalma Express"
    write_tables(tables, folder / "exports")
    assert cli("run", "--input", folder / "exports", "--store", folder / "store", "--date", "2027-03-14").code == 0
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_each_command_works_as_printed(desk, page, tmp_path):
    shutil.copytree(desk, tmp_path, dirs_exist_ok=True)
    assert commands(page)
    for command in commands(page):
        if any(words in command for words in ELSEWHERE):
            command += " --help"  # That still refuses an option that is gone.
        command = command.replace("status --store", "status --max-release-hours 1e9 --max-model-days 99999 --store")
        env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
