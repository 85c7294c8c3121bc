"""Follows the manual: runs each page's examples in order, in a folder such as its reader would have."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from datetime import date, timedelta
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
from pydantic import BaseModel

import firstbite
from firstbite.config import Settings, parse_settings
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS
from servers import BIN, require
from shop import cli

ROOT = Path(__file__).parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "models/*/card.md")
    for path in sorted(ROOT.glob(pattern))
]
DAY = date(2027, 3, 14)  # The demo's last day, which the examples name.
# These take a cluster or many minutes. tests/pipeline/test_spark.py and test_simulation.py run them.
ELSEWHERE = ("--spark-master", "firstbite simulate")
WITH_THEIR_OWN_TEST = ("docs/input.md", "docs/experiments.md")
PLACEHOLDERS = {"--store S": "--store store", "--city C": "--city Pune"}


def text(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def commands(page):
    return [line.partition(" # ")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]


def shell(command, folder, code=0):
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "AIRFLOW_HOME": str(folder / "airflow")}
    # The examples' days are not today's.
    command = command.replace("status --store", "status --max-release-hours 1e9 --max-model-days 99999 --store")
    result = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == code, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout + result.stderr


def follow(command, folder):
    if command.startswith("make "):
        shell(command.partition(" && ")[0] + " --dry-run", ROOT)
    elif command.startswith("uv run python "):  # These measure for minutes, or write into the repository.
        assert (ROOT / command.split()[3]).is_file(), command
    elif command.startswith("node "):
        require("node")
        shell(command, ROOT)
    elif any(words in command for words in ELSEWHERE):
        shell(f"{command} --help", folder)  # That still refuses an option that is gone.
    else:
        shell(command, folder)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Like the demo, but smaller: an older city and a launch, with the last two nights published."""
    folder = tmp_path_factory.mktemp("desk")
    tables = simulate_tables([OLDER_TOWNS[0], NEW_TOWN], LAUNCH - timedelta(14), DAY, scale=0.25)
    tables["restaurants"].loc[tables["restaurants"].index[-1], "name"] = "Dalma Express"
    write_tables(tables, folder / "exports")
    for day in DAY - timedelta(1), DAY:
        assert cli("run", "--input", folder / "exports", "--store", folder / "store", "--date", day).code == 0
    return folder


@pytest.fixture
def desk(original, tmp_path):
    return shutil.copytree(original, tmp_path / "desk")


@pytest.mark.system
@pytest.mark.parametrize(
    "page", [page for page in PAGES if (commands(page) or blocks(page, "python")) and page not in WITH_THEIR_OWN_TEST]
)
def test_each_example_works_as_printed(desk, page):
    for example in blocks(page, "python"):
        shell(shlex.join([sys.executable, "-c", example]), desk)
    for command in commands(page):
        follow(command, desk)


@pytest.mark.system
def test_the_input_page_takes_untidy_exports_to_a_feed(original, tmp_path):
    page, exports = "docs/input.md", tmp_path / "exports"
    (exports / "sales").mkdir(parents=True)
    restaurants = pd.read_csv(original / "exports" / "restaurants.csv").query("city == 'Pune'")
    restaurants.drop(columns="city").to_csv(exports / "restaurants.csv", index=False, sep=";")
    orders = pd.read_parquet(original / "exports" / "orders.parquet")
    orders = orders[orders.restaurant_id.isin(restaurants.restaurant_id)]
    times = pd.to_datetime(orders.ordered_at)
    sales = orders[["user_id", "restaurant_id"]].assign(
        created_at=(times.dt.tz_convert("Asia/Kolkata") if times.dt.tz else times).dt.strftime("%m/%d/%Y %H:%M"),
        status=orders.status.map({"delivered": "Completed", "cancelled": "Refunded"}),
        **{"Order No": orders.order_id},
    )
    sales.to_csv(exports / "sales" / "all.csv", index=False, encoding="utf-16")

    init, check, *rest = commands(page)
    shell(init, tmp_path)
    (exports / "cities.csv").write_text(*blocks(page, "csv"))
    draft = exports / "firstbite.toml"
    draft.write_text(draft.read_text().replace('city = "exports"', 'city = "Pune"'))
    counts = re.findall(r"orders: .* 0 set aside", shell(check, tmp_path))
    assert counts
    draft.write_text(blocks(page, "toml")[-1])  # The page's own mapping reads the same rows as the draft.
    assert counts[0] in shell(check, tmp_path)
    *_, feed = [shell(command, tmp_path) for command in rest]
    assert len(json.loads(feed)["items"]) == 10


@pytest.mark.system
def test_the_runbook_works_as_printed(desk):
    restaurant = pd.read_csv(desk / "exports" / "restaurants.csv").restaurant_id[0]
    user = pd.read_parquet(desk / "exports" / "orders.parquet").user_id[0]
    filled = PLACEHOLDERS | {"--restaurant ID": f"--restaurant {restaurant}", "--user ID": f"--user {user}"}
    runbook = re.findall(r"`(firstbite \w+ --store S[^`]*)`", text("docs/operating.md"))
    assert {"rollback", "resume", "block", "forget"} <= {command.split()[1] for command in runbook}
    for command in runbook:
        for placeholder, value in filled.items():
            command = command.replace(placeholder, value)
        assert "Warning" not in shell(command, desk)


@pytest.mark.system
def test_the_experiments_page_goes_from_settings_to_a_verdict(desk):
    page = "docs/experiments.md"
    (desk / "exports" / "firstbite.toml").write_text(*blocks(page, "toml"))
    shell(f"firstbite run --input exports --store store --date {DAY}", desk)
    client, rows = firstbite.Client(desk / "store"), []
    for n in range(200):
        at = f"{DAY + timedelta(1 + n % 14)}T13:00:00+05:30"
        request = {"request_id": f"visit-{n}", "user_id": f"user-{n}", "city": "Bhubaneswar", "at": at}
        rows += client.impressions(request, client.feed(request))
    (desk / "exports" / "impressions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    experiment, replay = commands(page)
    assert "no clear difference" in shell(experiment, desk)
    # The earlier days' log has no propensities, so this is refused. tests/launch/test_replay.py has logs that do.
    assert "propensity" in shell(replay, desk, code=3)


@pytest.mark.parametrize("page", PAGES)
def test_links_scripts_and_data_examples_are_sound(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for script in re.findall(r"python (\S+\.py)", text(page)):
        assert (ROOT / script).is_file()
    for example in blocks(page, "toml"):
        parse_settings(example.encode(), page)
    for example in blocks(page, "json"):
        json.loads(example)


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in sections_in(inner)]


def defaults(section, path=()):
    for name, field in section.model_fields.items():
        if inner := sections_in(field.annotation):
            yield from defaults(inner[0], (*path, name))
        else:
            yield (*path, name), field.default


def test_the_reference_has_exactly_the_settings_and_their_defaults():
    expected, listed, section = dict(defaults(Settings)), set(), ()
    rows = re.findall(r"^\|( `\[.*?\]` | )\|(.*?)\|(.*?)\|", text("docs/configuration.md"), re.MULTILINE)
    for heading, names, cell in rows:
        section = tuple(re.findall("[a-z_]+", heading)) or section
        keys = [(*section, name) for name in re.findall(r"`(\w+)`", names)] or [section]
        listed.update(keys)
        values = [expected.get(key) for key in keys]
        if all(isinstance(value, bool) for value in values):
            assert {str(value).lower() for value in values} == {cell.strip()}, keys
        elif all(isinstance(value, str) for value in values):
            assert re.findall(r"`(\w+)`", cell) == values, keys
        elif isinstance(values[0], int | float) or (isinstance(values[0], list) and values[0]):
            assert tomllib.loads(f"cell = [{cell}]")["cell"] in (values, values[0]), keys
    assert listed == set(expected)
