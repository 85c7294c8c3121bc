"""The job graph one step at a time, as the DAGs run it."""

import json
from datetime import timedelta
from importlib.resources import files

import pytest

from firstbite.pipeline.graph import JOBS, as_python
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

NIGHT = [name for name, job in JOBS.items() if job.scope != "models"]
WEEK = [name for name, job in JOBS.items() if job.scope != "city"]


def step(shop, name, *options, run="one", day=DAY):
    return cli("step", name, "--run", run, "--input", shop.input, "--store", shop.store, "--date", day, *options)


def until_it_stops(shop, names, *options, **more):
    for name in names:
        if (result := step(shop, name, *options, **more)).code:
            break
    return name, result


def test_the_steps_give_the_very_release_that_one_run_gives(tmp_path):
    whole, stepped = (Shop(tmp_path / name, ("Puri", "Cuttack"), daily=40) for name in ("whole", "stepped"))
    for shop in (whole, stepped):
        shop.settings = "[training]\nmax_examples = 1500\n[starter_lists]\nweeks = 99"
        shop["starter_lists"] = [{"city": "Puri", "restaurant": "Puri-11"}]
        shop["users"] = [{"user_id": "Cuttack-u1", "city": "Cuttack", "diet": "veg"}]
        shop.restaurant("Puri-10")["listed_at"] = DAY - timedelta(3)
        for row in shop["orders"][::2]:
            shop.view(row["restaurant_id"], row["ordered_at"], row["user_id"], request=row["order_id"])
            shop.view(row["restaurant_id"].split("-")[0] + "-10", row["ordered_at"], row["user_id"], 2, row["order_id"])
    assert "a new city" in whole.publish().err
    assert "goes live" in until_it_stops(stepped.write(), WEEK)[1].err
    assert step(stepped, "catch-up").json()["seconds"] == {}

    name, result = until_it_stops(stepped, NIGHT[: NIGHT.index("posterior")], "--city", "Puri")
    # What was validated is what gets published, whatever has become of the input since.
    (stepped.input / "orders.csv").write_text("")
    name, result = until_it_stops(stepped, NIGHT[NIGHT.index("posterior") :], "--city", "Puri")
    assert (name, result.code) == ("report", 0), result.err
    assert stepped.status()["release_id"] == whole.status()["release_id"]
    assert set(stepped.last_run()["seconds"]) >= {"ingest", "popularity", "gate", "report"}
    assert stepped.stored("orders") == [row for row in whole.stored("orders") if row["city"] == "Puri"]
    assert (stepped.store / "private" / "reports" / "Puri" / f"{DAY}.html").exists()


def test_late_input_waits_and_rejected_input_stops_yet_closures_get_through(live):
    tomorrow = {"day": DAY + timedelta(1)}
    live.restaurant("Puri-0")["closed_at"] = f"{DAY} 20:00"
    for _ in range(2):
        name, result = until_it_stops(live.write() if _ == 0 else live, NIGHT, "--city", "Puri", **tomorrow)
        assert (name, result.code) == ("wait", 4), result.err
    assert "Puri-0" not in live.feed()
    assert "There are no orders" in live.status()["problems"][-1]

    live.add_day("Puri", tomorrow["day"], 60)
    for row in live["orders"][-30:]:
        row["status"] = "cancelled"
    name, result = until_it_stops(live.write(), NIGHT, "--city", "Puri", **tomorrow)
    assert (name, result.code, "[orders.cancelled]" in result.err) == ("wait", 3, True), result.err

    name, result = until_it_stops(
        live, NIGHT, "--city", "Puri", "--override", "orders.cancelled", run="two", **tomorrow
    )
    assert (result.code, live.status()["date"]) == (0, str(tomorrow["day"])), result.err
    assert [one["is_overridden"] for one in live.last_run()["cities"]["Puri"]["failures"]] == [True]


def test_a_step_runs_the_jobs_that_its_run_lacks_and_no_others(live):
    assert "Read the input" in step(live, "popularity", "--city", "Puri").err
    result = step(live, "gate", "--city", "Puri")
    assert [title in result.err for title in ("Build popularity", "Fit the posterior")] == [False, True]
    assert "Read the input" not in step(live, "wait", "--city", "Puri", run="another").err


def test_each_job_comes_after_what_it_reads_and_the_dags_have_this_graph():
    written = []
    for job in JOBS.values():
        assert set(job.reads) <= set(written), job.name
        written.append(job.writes)
    assert len(set(written)) == len(written)
    assert (files("firstbite.dags") / "firstbite_graph.py").read_text() == as_python()


@pytest.mark.parametrize(
    ("at", "days"), [("2027-03-21T02:00+00:00", (19, 20, 20)), ("2027-03-21T18:30+00:00", (20, 20, 21))]
)
def test_each_city_is_planned_for_its_own_last_complete_day(shop, at, days):
    shop["cities"].append({"city": "Lima", "timezone": "America/Lima", "launch_date": DAY})
    shop["cities"].append({"city": "Nowhere", "timezone": "IST+5", "launch_date": DAY})
    planned = json.loads(cli("plan", "--input", shop.write().input, "--at", at).out)
    assert planned == [
        {"city": city, "date": f"2027-03-{day}"} for city, day in zip(("Lima", "Nowhere", "Puri"), days, strict=True)
    ]
