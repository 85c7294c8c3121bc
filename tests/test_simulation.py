import json
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from firstbite.config import parse_settings
from firstbite.simulate.comparison import compare
from firstbite.simulate.launch import PLAIN_RECIPE, make_world
from firstbite.simulate.loop import ClosedLoop
from firstbite.simulate.outcome import Outcome, Rate, Run, is_in_budget, measure
from firstbite.simulate.story import LAUNCH
from firstbite.simulate.yardsticks import OldFeed, Oracle
from firstbite.store.reports import report_path
from shop import NO_TRAINING, cli


def live(policy, seed):
    run = Run(policy=policy, seed=seed, days=8, scale=0.1)
    world = make_world(run)
    loop = ClosedLoop(world, OldFeed(world) if policy == "old" else Oracle())
    days = [loop.live(LAUNCH + timedelta(day)) for day in range(run.days)]
    return loop, days, {name: pd.concat(logs[name] for logs in days) for name in days[0]}


@pytest.fixture(scope="module", params=[0, 1])
def pair(request):
    return live("old", request.param), live("oracle", request.param)


def test_the_launch_has_its_stated_size():
    world = make_world(Run(policy="old", seed=0))
    assert len(world.restaurants) == 420
    assert len(world.profiles(LAUNCH + timedelta(13))) == pytest.approx(18_000, rel=0.02)


def test_every_feed_meets_the_same_visits_until_people_leave(pair):
    (old, _, old_logs), (oracle, _, oracle_logs) = pair
    stayed = old.world.users.user_id[~old.has_left & ~oracle.has_left]
    one, other = (
        logs["impressions"].query("position == 1").pipe(lambda rows: rows[rows.user_id.isin(stayed)])
        for logs in (old_logs, oracle_logs)
    )
    assert one.user_id.duplicated().any()
    assert one.drop(columns="restaurant_id").equals(other.drop(columns="restaurant_id"))


def test_a_worse_first_feed_loses_more_people_and_they_never_return(pair):
    (old, _, logs), (oracle, _, _) = pair
    assert old.has_left.sum() > 2 * oracle.has_left.sum() > 0
    gone = old.world.users.user_id[old.has_left]
    assert logs["impressions"].groupby("user_id").request_id.nunique()[gone].max() == 1
    assert not logs["orders"].user_id.isin(gone).any()
    taps = logs["actions"][logs["actions"].user_id.isin(gone)]
    assert taps.acted_at.dt.date.groupby(taps.user_id).nunique().max() == 1


def test_orders_follow_a_view_and_a_tap_and_their_ratings_come_later(pair):
    _, (_, days, logs) = pair
    for number, day in enumerate(days):
        assert set(day["orders"].updated_at.dt.date) == {LAUNCH + timedelta(number)}
    rated = logs["orders"].dropna(subset="rating")
    assert (rated.updated_at.dt.date > rated.ordered_at.dt.date).any()

    from_feed = logs["orders"].dropna(subset="request_id").drop_duplicates("order_id")
    viewed = from_feed.merge(logs["impressions"], on=["request_id", "restaurant_id", "user_id"])
    assert len(viewed) == len(from_feed)
    tapped = viewed.merge(logs["actions"], on=["user_id", "restaurant_id"]).query("shown_at < acted_at < ordered_at")
    assert tapped.order_id.nunique() == len(from_feed)


def test_the_old_feed_leads_with_what_a_person_ordered_before(pair):
    (_, _, logs), _ = pair
    first_cards = logs["impressions"].query("position == 1")
    again = first_cards.merge(logs["orders"].drop_duplicates("user_id"), on="user_id").query("shown_at > ordered_at")
    assert (again.restaurant_id_x == again.restaurant_id_y).mean() > 0.5


def test_the_measures_on_a_small_log():
    run = Run(policy="old", seed=0, days=14, scale=4 / 26_000)
    world = make_world(run)
    users, ids, launch = world.users.user_id.tolist(), world.ids, np.datetime64(LAUNCH)
    world.joined = launch + np.array([0, 0, 7, 8])
    world.listed = launch + (np.arange(420) >= 3)  # Only three have had 14 days.

    def at(day):
        return pd.Timestamp(LAUNCH + timedelta(day), tz="Asia/Kolkata") + pd.Timedelta(hours=23)

    orders = pd.DataFrame(
        [
            ("in time", users[0], "0-0", at(6), at(6), "delivered"),
            ("in time", users[0], "0-0", at(6), at(7), "delivered"),
            ("a day late", users[1], None, at(7), at(7), "delivered"),
            ("cancelled", users[2], "7-0", at(7), at(8), "cancelled"),
            ("cancelled", users[2], "7-0", at(7), at(7), "delivered"),
            ("too young", users[3], "8-1", at(8), at(8), "delivered"),
        ],
        columns=["order_id", "user_id", "request_id", "ordered_at", "updated_at", "status"],
    )
    # Each day has 15 visits. All show the first restaurant, for 210 views, and 14 show the second, for 196.
    cards = [(visit, one) for visit in range(15) for one in ids[: 2 if visit else 1]]
    days = [
        {
            "impressions": pd.DataFrame([{"request_id": f"{day}-{n}", "restaurant_id": one} for n, one in cards]),
            "orders": orders[orders.updated_at == at(day)],
        }
        for day in range(14)
    ]
    rates = measure(run, world, days, np.array([False, False, True, False])).rates
    assert {name: (rate.hits, rate.count) for name, rate in rates.items()} == {
        "orders_per_visit": (2, 210),
        "first_order_rate": (1, 3),
        "left": (1, 4),
        "coverage": (1, 3),
        "coverage_in_budget": (0, 0),
    }


def test_the_budget_is_split_among_those_that_are_new_together():
    # 150 cards a day give 210, 168 and 136.5 slots a week. The first two get 105 + 56, and the third 56 + 136.5.
    age = np.arange(21)[:, None] - np.array([0, 0, 7])
    is_new = (age >= 0) & (age < 14)
    assert is_in_budget(np.full(21, 150), is_new).tolist() == [False, False, False]
    assert is_in_budget(np.full(21, 160), is_new).tolist() == [False, False, True]
    assert is_in_budget(np.full(21, 190), is_new).tolist() == [True, True, True]


def test_the_gap_is_closed_seed_by_seed():
    names = ("orders_per_visit", "first_order_rate", "left", "coverage", "coverage_in_budget")
    outcomes = [
        Outcome(
            run=Run(policy=policy, seed=seed),
            daily_orders=[],
            rates=dict.fromkeys(names, Rate(hits=hits, count=100)),
        )
        for policy, by_seed in {"plain": (10, 20), "firstbite": (14, 26), "oracle": (20, 30)}.items()
        for seed, hits in enumerate(by_seed)
    ]
    # 40% and 60% have a standard error of 10, and t is 12.706 with one degree of freedom.
    assert "closes 50.0 ± 127.1%" in compare(outcomes)
    assert "5.0 ± 12.7 points" in compare(outcomes)


def test_the_plain_recipe_is_the_one_in_the_manual():
    page = (Path(__file__).parents[1] / "docs" / "configuration.md").read_text()
    block = re.search(r"## The plain recipe.*?```toml\n(.*?)```", page, re.DOTALL)[1]
    assert parse_settings(block.encode(), "the manual") == PLAIN_RECIPE


def test_the_real_pipeline_learns_each_night_from_what_the_client_showed(tmp_path):
    (config := tmp_path / "mine.toml").write_text(NO_TRAINING + "[exploration]\nweekly_shares = [0.1]\n")
    options = "--policy", "firstbite", "--days", 2, "--scale", 0.05, "--config", config, "--json"
    [printed] = cli("simulate", tmp_path / "out", *options).json()
    folder = tmp_path / "out" / "firstbite-seed-1"
    assert printed == json.loads((folder / "outcome.json").read_text())

    shown = pd.read_parquet(folder / "input" / "impressions" / f"{LAUNCH + timedelta(1)}.parquet").dropna(
        subset="source"
    )
    assert shown.request_id.nunique() == printed["daily_orders"][1]["count"] > 50
    assert set(shown.release_id.str[:10]) == {str(LAUNCH)}
    assert shown.source.isin(["explore", "random"]).groupby(shown.request_id).sum().max() == 1
    status = cli("status", "--store", folder / "store", "--json").json()
    assert status["cities"]["Bhubaneswar"]["date"] == str(LAUNCH + timedelta(1))
    assert "Simulated data" in (folder / "store" / report_path("Bhubaneswar", LAUNCH + timedelta(1))).read_text()

    # The exports hold nothing hidden, and nothing from the future.
    users, restaurants = (pd.read_csv(folder / "input" / f"{name}.csv") for name in ("users", "restaurants"))
    assert users.signed_up_at.max() == str(LAUNCH + timedelta(1))
    assert not {"quality", "fame", "taste", "budget", "appetite"} & {*users, *restaurants, *shown}


def test_a_seed_gives_the_same_table_again_and_a_strange_folder_is_left_alone(tmp_path):
    arguments = "simulate", tmp_path, "--policy", "old", "--policy", "oracle", "--days", 2, "--scale", 0.05
    first, again, other = cli(*arguments), cli(*arguments), cli(*arguments, "--seed", 2)
    assert first.out == again.out != other.out
    assert "simulated" in first.out
    assert re.search(r"first order.*n/a", first.out)

    (tmp_path / "SIMULATED.txt").unlink()
    refused = cli(*arguments)
    assert refused.code == 2
    assert "Name a new folder" in refused.err
