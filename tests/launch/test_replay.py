"""`firstbite replay`, and the checker of the log that it relies on."""

import json
import random
from datetime import timedelta

import numpy as np
import pytest

from firstbite.cli.inputs import open_input
from firstbite.experiments.estimators import Trial, estimate
from firstbite.experiments.log_check import check_log
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run
from shop import DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

NEXT = DAY + timedelta(1)


def slots(shop, city, picks, orders, choices, *, day=DAY, **more):
    """Restaurant n takes the slot `picks[n]` times, and `orders[n]` of those end in an order."""
    logged = {
        "source": "random",
        "propensity": 1 / choices,
        "candidates": ",".join(f"{city}-{n}" for n in range(choices)),
    }
    for n, (count, sold) in enumerate(zip(picks, orders, strict=True)):
        for place in range(count):
            user = f"u{len(shop['impressions'])}"
            shop.view(f"{city}-{n}", f"{day} 13:00", user, position=3, **logged | more)
            if place < sold:
                shop.order(f"{city}-{n}", f"{day} 13:05", user)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each log has a city of its own. In Puri, yesterday's best seller and first in the list is Puri-0."""
    shop = Shop(tmp_path_factory.mktemp("replay"))
    shop.publish(day=DAY - timedelta(1))
    for city in "Tilted", "Skewed", "Bare", "Unlisted", "Misquoted", "Silent":
        shop.add_city(city, DAY - timedelta(100))
    slots(shop, "Puri", [200, 210, 190, 200], [20, 42, 0, 10], 4)
    # Neither counts: a view whose window is still open, though it has its order, and a scraper's.
    slots(shop, "Puri", [1], [1], 4, shown_at=f"{DAY} 23:50")
    shop["orders"][-1]["ordered_at"] = f"{DAY} 23:55"
    slots(shop, "Puri", [80] * 4, [0] * 4, 4, user_id="scraper")
    slots(shop, "Tilted", [800, 0], [40, 0], 2, source="explore", propensity=0.8)
    slots(shop, "Tilted", [0, 200], [0, 40], 2, source="explore", propensity=0.2)
    slots(shop, "Skewed", [300, 200, 150, 150], [9] * 4, 4)
    slots(shop, "Bare", [200] * 4, [9] * 4, 4, propensity=None)
    slots(shop, "Unlisted", [200] * 4, [9] * 4, 4, source="explore", candidates=None)
    slots(shop, "Misquoted", [200] * 4, [9] * 4, 4, propensity=0.1)
    return shop.write()


def replay(shop, city, *policies, options=("--json",)):
    chosen = [word for policy in policies for word in ("--policy", policy)]
    return cli("replay", "--input", shop.input, "--date", DAY, "--city", city, *chosen, *options)


def values(policy):
    return {method: one["value"] for method, one in policy["estimates"].items()}


def test_every_kind_of_policy_on_the_random_slice(shop, tmp_path):
    scores = tmp_path / "scores.csv"
    scores.write_text("restaurant_id,meal,score\nPuri-1,lunch,2\nPuri-3,lunch,2\nPuri-0,lunch,1\nPuri-2,dinner,9\n")
    policies = "uniform", "restaurant:Puri-1", f"scores:{scores}", "popular", f"release:{shop.store}"
    found = replay(shop, "Puri", *policies).json()
    uniform, always, scored, popular, release = found["policies"]
    assert (found["logged"], found["slots"], found["observed"]["value"]) == (1121, 800, 0.09)
    assert (uniform["kept"], uniform["estimates"]["replay"]) == (800, found["observed"])

    assert (always["kept"], always["orders"], always["effective_sample_size"]) == (210, 42, 210)
    assert values(always) == pytest.approx(
        {"replay": 0.2, "ips": 42 * 4 / 800, "snips": 0.2, "doubly_robust": pytest.approx(0.2, abs=0.01)}
    )
    # Wilson's interval for 42 in 210 is from 0.1515 to 0.2593.
    assert list(always["estimates"]["replay"].values()) == pytest.approx([0.2, 0.1515, 0.2593], abs=0.001)
    assert 0.05 < always["gain"]["low"] < 0.11 < always["gain"]["high"] < 0.17
    assert (scored["kept"], values(scored)["ips"]) == (410, pytest.approx(52 * 2 / 800))
    assert (release["kept"], values(release)["replay"]) == (200, 0.1)
    sold = [row["restaurant_id"] for row in shop["orders"] if row["ordered_at"] < str(DAY)]
    assert values(popular)["replay"] == {"Puri-0": 0.1, "Puri-1": 0.2}[max(set(sold), key=sold.count)]


def test_a_release_that_was_rolled_back_is_not_the_one_replayed(tmp_path):
    shop = Shop(tmp_path)
    shop.publish(day=DAY - timedelta(2))
    for row in shop["restaurants"]:
        if row["restaurant_id"] == "Puri-0":
            row["opening_hours"] = "18:00-23:00"
    shop.publish(day=DAY - timedelta(1))
    slots(shop, "Puri", [200, 210, 190, 220], [20, 42, 0, 10], 4)
    shop.write()

    def kept():
        return replay(shop, "Puri", f"release:{shop.store}").json()["policies"][0]["kept"]

    assert kept() != 200  # The newest release has Puri-0 shut at lunch.
    assert cli("rollback", "--store", shop.store, "--city", "Puri").code == 0
    assert kept() == 200


def test_exploration_slots_are_weighed_by_their_propensities(shop):
    result = replay(shop, "Tilted", "uniform", "restaurant:Tilted-1", options=("--slots", "explore"))
    assert result.code == 0, result.err
    assert "as logged               0.08000" in result.out
    assert "uniform: effective sample size 640.0, 80 orders\n  IPS                   0.12500" in result.out
    assert "self-normalised IPS   0.20000" in result.out
    assert "replay" not in result.out


@pytest.mark.parametrize(
    ("city", "policy", "options", "code", "message"),
    [
        ("Skewed", "uniform", (), 3, "not uniform (p = 4e-16): Skewed-0 was picked 300 times, against 200 expected"),
        ("Misquoted", "uniform", (), 3, "800 of 800 random slots are not uniform"),
        ("Bare", "uniform", (), 3, "800 of 800 random slots have no propensity"),
        ("Unlisted", "uniform", ("--slots", "explore"), 3, "only with log_candidates = true"),
        ("Silent", "uniform", (), 3, "no random slots in those cities and days"),
        ("Puri", "restaurant:Puri-9", (), 3, "would show no candidate of any slot"),
        ("Puri", "scores:missing.csv", (), 2, "Cannot read the scores in missing.csv"),
        ("Puri", "poplar", (), 2, "Did you mean popular?"),
    ],
)
def test_what_cannot_be_replayed_is_refused(shop, city, policy, options, code, message):
    result = replay(shop, city, policy, options=options)
    assert (result.code, result.out) == (code, "")
    assert message in result.err


def test_too_little_data_or_a_log_with_no_propensities_gives_no_figure(tmp_path):
    shop = Shop(tmp_path, days=1)
    slots(shop, "Puri", [40] * 4, [4] * 4, 4)
    result = replay(shop.write(), "Puri", "uniform", "restaurant:Puri-0")
    uniform, always = json.loads(result.out)["policies"]
    assert (result.code, values(uniform)["ips"], always["estimates"], always["gain"]) == (3, 0.1, {}, None)
    assert "too little data to judge restaurant:Puri-0" in result.err
    shop["impressions"] = [row | {"source": None, "propensity": None} for row in shop["impressions"]]
    assert "log has no propensities" in replay(shop.write(), "Puri").err


def test_intervals_cover_where_people_return_and_slots_differ_in_their_candidates():
    dice, covered, kept = np.random.default_rng(0), [], []
    for _ in range(400):
        person, choices = dice.integers(300, size=6000), dice.choice([2, 10], 6000)
        weight = choices * (dice.random(6000) < 1 / choices)
        reward = 1.0 * (dice.random(6000) < np.where(choices == 2, 0.15, 0.05) * dice.uniform(0, 2, 300)[person])
        guess = np.full(6000, 0.3)  # A bad reward model must cost width, and not truth.
        found = estimate(Trial(person, reward, weight, choices, guess, guess), is_uniform=True)
        covered.append([one.low <= 0.1 <= one.high for one in found.estimates.values()])
        kept.append(found.kept)
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.03)
    assert np.mean(kept) == pytest.approx(600, abs=30)


def test_with_no_order_no_method_claims_to_be_surer_than_the_data_allows():
    weight, nothing = np.tile([20.0, *[0] * 19], 150), np.zeros(3000)
    found = estimate(Trial(np.arange(3000), nothing, weight, nothing + 20, nothing, nothing), is_uniform=True)
    assert [one.high for one in found.estimates.values()] == pytest.approx([0.025] * 4, abs=0.001)


def swapped(row, **changes):
    return row | changes if row["source"] == "random" else row


FAULTS = {
    "Sound": (lambda row: row, lambda order: order, None),
    "Dropped": (lambda row: row["source"] != "explore" and row, lambda order: order, "Exploration has 0."),
    "Tapped": (lambda row: row["position"] > 1 and row, lambda order: order, "no card at position 1"),
    "Paged": (lambda row: row | {"position": (row["position"] - 1) % 5 + 1}, lambda order: order, "two cards at one"),
    "Mute": (lambda row: row | {"propensity": None}, lambda order: order, "exploration slots have no propensity"),
    "Rigged": (
        lambda row: swapped(row, restaurant_id=(row["candidates"] or [""])[-1]),
        lambda order: order,
        "The random slice is not uniform",
    ),
    "Unarmed": (
        lambda row: row | {"arm": None, "experiment": None},
        lambda order: order,
        "Log the feed's `experiment`",
    ),
    "Rehashed": (lambda row: row | {"arm": "a"}, lambda order: order, "are not in their user's arm"),
    "Lost": (lambda row: row, lambda order: order | {"request_id": "x"}, "(0%) find their card. Give an order"),
    "Early": (lambda row: row, lambda order: order | {"ordered_at": f"{NEXT} 07:35"}, "come before the view"),
    "Late": (lambda row: row, lambda order: order | {"ordered_at": f"{NEXT} 18:35"}, "come too long after"),
    "Strangers": (
        lambda row: row,
        lambda order: order | {"user_id": "crm-" + order["user_id"], "request_id": None},
        "Write the same user_id in both tables",
    ),
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """The real client's log, to which people scroll unevenly, copied into a city for each way to spoil it."""
    shop, dice = Shop(tmp_path_factory.mktemp("log"), cities=()), random.Random(0)
    shop.add_city("Sound", NEXT, restaurants=36)
    shop.settings += f"[exploration]\nrandom_share = 0.1\n[experiments.x]\nfirst_day = {NEXT}\n"
    shop.settings += "arms.a = {}\narms.b.exploration.weekly_shares = [0.12]\n"
    shop.publish()
    client, cards, orders = shop.client(), [], []
    for n in range(1000):
        asked = request(city="Sound", request_id=f"Sound-q{n}", user_id=f"u{n % 400}")
        seen = dice.choice([2, 4, 10])
        if n % 3 == 0:  # A home screen, whose other shelves have positions of their own and no slots.
            home = client.home(asked | {"shelves": ["feed", "popular", "new_here"]})
            cards += [row for row in client.impressions(asked, home) if row["position"] <= seen]
        elif n % 3 == 1 and seen == 10:  # Two pages.
            cards += client.impressions(asked, first := client.feed(asked, 6))
            asked["shown"] = ids(first)
            cards += client.impressions(asked, client.feed(asked, 4))
        else:
            cards += client.impressions(asked, client.feed(asked))[:seen]
        if n % 20 == 0:
            keys = {key: cards[-1][key] for key in ("request_id", "user_id", "restaurant_id")}
            orders.append(keys | {"order_id": f"Sound-o{n}", "ordered_at": f"{NEXT} 13:05"})
    for city, (spoil_card, spoil_order, _) in FAULTS.items():
        if city != "Sound":
            shop.add_city(city, NEXT, restaurants=36)
        for table, rows in ("impressions", filter(None, map(spoil_card, cards))), ("orders", map(spoil_order, orders)):
            shop[table] += json.loads(json.dumps(list(rows)).replace("Sound", city))
    files, settings = open_input(shop.write().input, None)
    with dry_run(files, NEXT + timedelta(300), settings, RunOptions(is_check=True)) as run:
        return check_log(run.context.engine, run.clean.cities, settings.experiments)


def test_the_clients_own_log_passes_and_its_figures_are_given(findings):
    own = [one for one in findings if one.city == "Sound"]
    assert [str(one) for one in own if one.is_problem] == []
    told = "\n".join(map(str, own))
    for figure in "in 1,000 feeds", "50 of 50 orders (100%) follow a view", "planned", "look uniform", "have an arm":
        assert figure in told


@pytest.mark.parametrize("city", list(FAULTS)[1:])
def test_each_fault_in_a_log_is_named(findings, city):
    problems = [str(one) for one in findings if one.city == city and one.is_problem]
    assert any(FAULTS[city][2] in problem for problem in problems), problems
