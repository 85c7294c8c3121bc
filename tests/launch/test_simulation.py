import json
import re
from copy import deepcopy
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from firstbite.config import parse_settings
from firstbite.simulate.comparison import compare
from firstbite.simulate.launch import PLAIN_RECIPE, make_world
from firstbite.simulate.loop import ClosedLoop
from firstbite.simulate.outcome import Outcome, Rate, Run, is_in_budget, measure
from firstbite.simulate.rival import Rival
from firstbite.simulate.rival_fit import fit
from firstbite.simulate.story import LAUNCH, OLDER_TOWNS
from firstbite.simulate.visits import NO_CARD, Visits
from firstbite.simulate.world import World
from firstbite.simulate.yardsticks import OldFeed, Oracle
from firstbite.store.reports import report_path
from shop import NO_TRAINING, cli

pytestmark = pytest.mark.slow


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
    world.joined = launch + np.array([0, 0, 7, 8], "m8[D]")
    world.listed = launch + (np.arange(420) >= 3).astype("m8[D]")  # Only three have had 14 days.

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


def outcomes_with(hits_by_seed):
    names = ("orders_per_visit", "first_order_rate", "left", "coverage", "coverage_in_budget")
    return [
        Outcome(
            run=Run(policy=policy, seed=seed),
            daily_orders=[],
            rates=dict.fromkeys(names, Rate(hits=hits, count=100)),
        )
        for policy, by_seed in hits_by_seed.items()
        for seed, hits in enumerate(by_seed)
    ]


def test_the_gap_is_closed_seed_by_seed():
    outcomes = outcomes_with({"plain": (10, 20), "firstbite": (14, 26), "oracle": (20, 30)})
    # 40% and 60% have a standard error of 10, and t is 12.706 with one degree of freedom.
    assert "closes 50.0 ± 127.1%" in compare(outcomes)
    assert "5.0 ± 12.7 points" in compare(outcomes)


def test_the_lead_over_the_rival_is_a_ratio_within_each_seed():
    outcomes = outcomes_with({"rival": (10, 20), "firstbite": (11, 18)})
    assert "are 100.0 ± 127.1% of the nightly rival's" in compare(outcomes)
    assert "are n/a% of" in compare(outcomes_with({"rival": (0,), "firstbite": (1,)}))


def test_the_rivals_fit_is_a_weighted_ridge_regression_around_its_prior():
    random = np.random.default_rng(0)
    rows, worth = random.normal(size=(500, 3)) * [1, 5, 0], random.integers(1, 4, 500)
    is_taken = random.random(500) < special.expit(rows @ [1, -0.2, 0])
    weights, spread = fit(sparse.csr_array(rows), is_taken, worth, np.array([0, 0, 0.7]), np.full(3, 0.5), np.zeros(3))
    expected = LogisticRegression(alpha=0.5**-2, fit_intercept=False).fit(rows, is_taken, worth).coef_[0]
    assert weights[:2] == pytest.approx(expected[:2], abs=0.01)
    assert (weights[2], spread[2]) == pytest.approx((0.7, 0.5), abs=0.03)  # No row says anything of it.
    assert spread[1] < spread[0] < 0.1


@pytest.fixture(scope="module")
def rival():
    """After five nights, with the next day's visits."""
    world = make_world(Run(policy="rival", seed=0, scale=0.3))
    world.first_day = LAUNCH - timedelta(7)
    policy = Rival(world, [World(OLDER_TOWNS[0], world.first_day, world.last_day, 0.2, 0)], 0)
    loop = ClosedLoop(world, policy)
    for day in range(5):
        loop.live(LAUNCH + timedelta(day))
    return policy, Visits(world, LAUNCH + timedelta(5), np.full(len(world.users), -1))


def test_the_rival_learns_its_way_towards_the_oracle(rival):
    policy, visits = rival
    is_here = np.ones(len(visits.people), bool)
    old, own, best = (
        np.log(visits.odds(one.show(visits, is_here).cards).sum(1)).mean()
        for one in (OldFeed(visits.world), policy, Oracle())
    )
    assert old + 0.7 * (best - old) < own < best


def test_the_rival_keeps_the_hard_rules_and_reads_no_hidden_value(rival):
    policy, visits = deepcopy(rival)
    twin, blind = deepcopy(rival)
    del blind.liking, blind.renown, blind.world.quality, blind.world.fame, blind.world.taste, blind.world.budget
    is_here = np.arange(len(visits.people)) % 2 == 0
    cards = policy.show(visits, is_here).cards
    assert np.array_equal(cards, twin.show(blind, is_here).cards)
    assert np.take_along_axis(visits.available, cards, 1)[is_here].all()
    assert (cards[~is_here] == NO_CARD).all()


def test_the_rival_imports_nothing_of_the_product():
    files = list((Path(__file__).parents[2] / "src" / "firstbite" / "simulate").glob("rival*.py"))
    assert {name for file in files for name in re.findall(r"(?:from|import) firstbite\.?(\w*)", file.read_text())} == {
        "simulate"
    }


def test_the_plain_recipe_is_the_one_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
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
    status = cli("status", "--store", folder / "store", "--json")
    assert "It launched" not in status.err
    assert set(json.loads(status.out)["cities"]) == {"Bhubaneswar", *(town.name for town in OLDER_TOWNS)}
    assert "Bhubaneswar" not in status.err
    assert json.loads(status.out)["cities"]["Bhubaneswar"]["date"] == str(LAUNCH + timedelta(1))
    assert "Simulated data" in (folder / "store" / report_path("Bhubaneswar", LAUNCH + timedelta(1))).read_text()

    # The exports hold nothing hidden, and nothing from the future.
    users, restaurants = (pd.read_csv(folder / "input" / f"{name}.csv") for name in ("users", "restaurants"))
    assert users.signed_up_at.max() == str(LAUNCH + timedelta(1))
    assert not {"quality", "fame", "taste", "budget", "appetite"} & {*users, *restaurants, *shown}


def test_the_rival_runs_in_a_city_with_next_to_nobody(tmp_path):
    [printed] = cli("simulate", tmp_path, "--policy", "rival", "--days", 3, "--scale", 0.01, "--json").json()
    assert [day["count"] > 0 for day in printed["daily_orders"]] == [True] * 3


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
