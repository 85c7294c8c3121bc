"""A/B tests: declaring them, serving them, and judging them."""

import json
import math
import runpy
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from scipy import stats

from firstbite.config import Settings, parse_settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import UsageError
from firstbite.explore.arms import user_hash
from shop import DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

NEXT = DAY + timedelta(1)
TWO_ARMS = "arms.a = {}\narms.b = {}\n"


def declare(name, more=TWO_ARMS, first_day=DAY):
    return f"[experiments.{name}]\nfirst_day = {first_day}\n{more}"


def users_in(arm, name, count, prefix="u"):
    users = (f"{prefix}{n}" for n in range(100 * count))
    return [user for user in users if "ab"[user_hash(name, user) >= 2**31] == arm][:count]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (declare("x", "arms.a = {}"), "at least 2 items"),
        (declare("x", "arms.a = {}\narms.b = { weight = 0 }"), "arms.b.weight"),
        (declare("x", "arms.a = {}\narms.b = { sharpness = 2 }"), "sharpness: is not a known name"),
        (declare("x", "arms.a = {}\narms.b.exploration.sharpnes = 2"), "arms.b.exploration: sharpnes: is not a known"),
        (declare("x", "arms.a = {}\narms.b.exploration.steady_share = 0.3"), "above the cap"),
        (declare("x", f"last_day = 2020-01-01\n{TWO_ARMS}"), "last_day is before first_day"),
        (declare('"x,y"'), "should match pattern"),
        (declare("x") + declare("y", f'cities = ["Puri"]\n{TWO_ARMS}'), "x and y overlap"),
    ],
)
def test_a_wrong_declaration_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        parse_settings(settings.encode(), "firstbite.toml")


def test_the_hash_is_the_start_of_sha256():
    assert user_hash("bolder", "7") == 0x9DF20C8A  # printf bolder:7 | sha256sum


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Puri is a day into a test in which each arm found another favourite. Konark's starts tomorrow."""
    shop = Shop(tmp_path_factory.mktemp("served"), cities=())
    for city in "Puri", "Konark", "Cuttack":
        shop.add_city(city, DAY - timedelta(1) if city == "Puri" else NEXT, restaurants=24)
    shop["starter_lists"] = [{"city": "Konark", "restaurant": "Konark-22"}]
    shop.settings += "[cities.Cuttack.exploration]\ncap = 0.1\n"
    greedy = "exploration = { floor_views = 0, prior_views = 100 }"
    shop.settings += declare("apart", f'cities = ["puri"]\narms.a.{greedy}\narms.b.{greedy}\n')
    shop.settings += declare("over", f'cities = ["Puri"]\nlast_day = {DAY - timedelta(1)}\n{TWO_ARMS}', "2027-01-01")
    shop.settings += declare(
        "feeds",
        f"""cities = ["Konark", "Kuttack"]
        last_day = {NEXT + timedelta(6)}
        arms.usual = {{ weight = 2 }}
        arms.plain = {{ ranking = "popular", starter_lists = false, exploration = {{ cap = 0 }} }}
        arms.blend = {{ ranking = "blend", exploration = {{ log_candidates = true }} }}
        """,
        NEXT,
    )
    for n in range(150):
        shop.view("Puri-5", f"{DAY - timedelta(1)} 13:00", f"early{n}")
        if n < 8:
            shop.order("Puri-5", f"{DAY - timedelta(1)} 13:10", f"early{n}")
    for arm, favourite, count in ("a", "Puri-1", 100), ("b", "Puri-2", 50):
        for n, user in enumerate(users_in(arm, "apart", count)):
            shop.view(favourite, f"{DAY} 13:00", user, experiment="apart", arm=arm)
            if n < count / 4:
                shop.order(favourite, f"{DAY} 13:10", user)
    shop.result = shop.publish()
    return shop


def test_each_arm_learns_from_its_own_views_and_those_before_the_test(served):
    release = served.client().release("Puri")
    assert [one.name for one in release.experiments] == ["apart"]
    a, b = (release.arms["apart", arm].explorer.newcomers for arm in "ab")
    assert a["Puri-1"].weight > 0.9 > 0.01 > a["Puri-2"].weight == a["Puri-9"].weight
    assert b["Puri-2"].weight > 0.9 > 0.01 > b["Puri-1"].weight == b["Puri-9"].weight
    # Towards the floor, an arm's views stand for the whole city's: both had all their traffic at one restaurant.
    views = [[own[f"Puri-{n}"].views for n in (1, 2, 5)] for own in (a, b, release.explorer.newcomers)]
    assert views == [[150, 0, 150], [0, 150, 150], [100, 50, 150]]


def test_users_get_their_arm_and_the_log_says_so(served):
    client, arms = served.client(), Counter()
    for n in range(600):
        asked = request(city="Konark", request_id=f"q{n}", user_id=f"u{n}", recent_orders=["Konark-7"] * 9)
        feed = client.feed(asked)
        arm, items = feed["arm"], feed["items"]
        arms[arm] += 1
        assert arm == ["usual", "usual", "plain", "blend"][user_hash("feeds", f"u{n}") >> 30]
        assert {(row["experiment"], row["arm"]) for row in client.impressions(asked, feed)} == {("feeds", arm)}
        if arm == "plain":
            assert {item["source"] for item in items} == {"popular"}
            assert ids(feed)[0] != "Konark-7"
        else:
            assert {"Konark-7", "Konark-22"} == set(ids(client.feed(asked, 2, explore=False)))
            assert {"candidates" in item for item in items if item["source"] == "explore"} == {arm == "blend"}
    assert stats.chisquare([arms["usual"], arms["plain"], arms["blend"]], [300, 150, 150]).pvalue > 0.001
    user = next(f"u{n}" for n in range(99) if user_hash("feeds", f"u{n}") >> 30 == 2)
    assert "in the arm plain of the experiment feeds" in served.command("preview", "--user", user, city="Konark").out


def test_the_control_gets_the_usual_feed_and_so_does_everyone_outside_the_test(served):
    client = served.client()
    control = next(f"u{n}" for n in range(99) if user_hash("feeds", f"u{n}") < 2**31)
    guest = client.feed(request(city="Konark"), explore=False)
    assert client.feed(request(city="Konark", user_id=control), explore=False)["items"] == guest["items"]
    outside = [
        request(city="Konark"),
        request(city="Cuttack", user_id="u"),
        request(city="Konark", user_id="u", at=f"{DAY}T23:59:00"),
        request(city="Konark", user_id="u", at=f"{NEXT + timedelta(6)}T18:30:00Z"),
    ]
    assert [list(client.feed(asked)) for asked in outside] == [["request_id", "release_id", "shelf", "items"]] * 4
    assert "arm" in client.feed(request(city="Konark", user_id="u", at=f"{NEXT + timedelta(6)}T18:29:00Z"))
    assert "experiments" not in json.loads((served.release_folder("Cuttack") / "exploration.json").read_text())
    assert "has begun" not in served.result.err


def test_the_run_names_a_misspelt_city(served):
    assert (
        "Kuttack: The experiment feeds names it, but the calendar does not. Did you mean Cuttack" in served.result.err
    )


def test_a_cap_below_the_default_shares_is_published(served):
    assert served.status("Cuttack")["exploration_share"] == 0.1


def enrol(shop, name, arm, users, *, buyers, is_new):
    """Each user has two visits of two shelves each, and the first `buyers` of them order once."""
    for n, user in enumerate(users):
        if not is_new:
            shop.order(f"{name}-0", f"{DAY - timedelta(2)} 09:00", user)
        for hour in 12, 19:
            visit = {"request": f"{name}-{user}-{hour}", "experiment": name, "arm": arm}
            for card, shelf in enumerate(["feed", "popular"]):
                shop.view(f"{name}-{card}", f"{DAY - timedelta(2)} {hour}:00", user, shelf=shelf, **visit)
        if n < buyers:
            shop.order(f"{name}-0", f"{DAY - timedelta(2)} 12:10", user)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Each test has a city of its own name."""
    shop = Shop(tmp_path_factory.mktemp("logged"), cities=())
    for name in "mixed", "lopsided", "tiny", "unlogged":
        shop.add_city(name, DAY - timedelta(100))
        more = f'cities = ["{name}"]\nlast_day = {DAY - timedelta(1)}\n{TWO_ARMS}'
        shop.settings += declare(name, more, DAY - timedelta(2))
    for arm, new_buyers, old_buyers in ("a", 60, 80), ("b", 30, 110):
        enrol(shop, "mixed", arm, users_in(arm, "mixed", 200, "new"), buyers=new_buyers, is_new=True)
        enrol(shop, "mixed", arm, users_in(arm, "mixed", 200, "old"), buyers=old_buyers, is_new=False)
    # None of these counts: after the test, cancelled, in another city, and a guest's.
    idle = users_in("b", "mixed", 200, "new")[-1]
    shop.order("mixed-0", f"{DAY} 12:00", idle)
    shop.order("mixed-0", f"{DAY - timedelta(3)} 12:00", idle, status="cancelled")
    shop.order("tiny-0", f"{DAY - timedelta(1)} 12:00", idle)
    shop.view("mixed-0", f"{DAY - timedelta(1)} 12:00", None, experiment="mixed", arm="a")

    enrol(shop, "lopsided", "a", users_in("a", "lopsided", 200, "l"), buyers=20, is_new=True)
    enrol(shop, "lopsided", "b", users_in("b", "lopsided", 120, "l"), buyers=60, is_new=True)
    for user in users_in("a", "lopsided", 9, "l"):
        shop.view("lopsided-0", f"{DAY - timedelta(1)} 12:00", user, experiment="lopsided", arm="b")
    for arm in "ab":
        enrol(shop, "tiny", arm, users_in(arm, "tiny", 20, "t"), buyers=5, is_new=True)
    for _ in range(500):
        shop.order("tiny-1", f"{DAY - timedelta(1)} 12:00", users_in("b", "tiny", 1, "t")[0])
    shop.write()
    return lambda name, *options, day=DAY: cli("experiment", name, "--input", shop.input, "--date", day, *options)


def test_a_change_that_helps_old_users_and_hurts_new_ones_is_flagged(logged):
    found = logged("mixed", "--json").json()
    assert (found["users"], found["verdicts"]) == ({"a": 400, "b": 400}, {"b": "no clear difference"})
    assert (found["faults"], found["notes"]) == ([], [])
    assert found["flags"] == ["b helps returning users, but hurts new ones. The figure for all users hides that."]
    rows = {(one["group"], one["metric"]): one for one in found["comparisons"]}
    assert {key: (one["control_value"], one["value"]) for key, one in rows.items() if key[0] == "new"} == {
        ("new", "orders_per_user"): (0.3, 0.15),
        ("new", "share_who_ordered"): (0.3, 0.15),
        ("new", "orders_per_visit"): (0.15, 0.075),
        ("new", "visits_per_user"): (2, 2),
    }
    # The textbook interval for two shares, which is close at this size.
    reach, new = 1.96 * math.sqrt((0.3 * 0.7 + 0.15 * 0.85) / 200), rows["new", "share_who_ordered"]
    assert (new["low"], new["high"]) == pytest.approx((-0.15 - reach, -0.15 + reach), abs=0.002)
    assert rows["returning", "orders_per_user"]["difference"] == pytest.approx(0.15)


def test_a_mismatched_split_gets_no_verdict(logged):
    result = logged("lopsided")
    assert result.code == 3
    assert "a has 200 (62.5%, planned 50.0%), b has 120" in result.out
    assert "9 of 320 users were in more than one arm" in result.out
    assert "better" not in result.out


def test_few_users_get_no_interval_and_one_wild_account_is_capped(logged):
    result = logged("tiny", day=DAY - timedelta(1))
    assert "in orders per user: too few users" in result.out
    assert "1 account(s) did far more than the others, and count for at most 10 orders" in result.out
    assert "0.2500       0.7000   +0.4500 (too few users)" in result.out


def test_a_test_with_no_log_or_no_declaration_is_refused(logged):
    unlogged, misspelt = logged("unlogged"), logged("mixd")
    assert (unlogged.code, misspelt.code) == (4, 2)
    assert "log the feed's `experiment` and `arm`" in unlogged.err
    assert "Did you mean mixed?" in misspelt.err
    assert "starts on" in logged("mixed", day=DAY - timedelta(9)).err


@pytest.mark.system
def test_intervals_cover_the_truth_and_false_alarms_are_one_in_twenty():
    script = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "false_alarms.py")
    with DuckEngine(DAY, Settings()) as engine:
        found = script["shares"](partial(script["test_run"], engine, users=2000, lift=0), 500)
        found |= script["shares"](partial(script["replay_run"], engine, source="random", slots=4000), 500)
    assert 0.025 <= found["the verdict is better or worse"] <= 0.08
    assert max(found["the split is called mismatched"], found["a sound log is refused"]) <= 0.015
    covered = {name: share for name, share in found.items() if name.endswith("covers")}
    assert len(covered) == 18
    assert covered == pytest.approx(dict.fromkeys(covered, 0.95), abs=0.035)
