from collections import Counter
from datetime import date, timedelta
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from firstbite.config import Exploration
from firstbite.explore.draw import Dice, pick
from firstbite.explore.policy import (
    chances_of_being_best,
    chances_of_best_draw,
    floor_weights,
    merit_weights,
    slot_weights,
    views_owed,
)
from firstbite.store.formats import City
from shop import DAY, Shop, cli, ids, request

pytestmark = pytest.mark.slow

LAUNCH = DAY + timedelta(1)


def opening(folder, launch=LAUNCH, settings=""):
    shop = Shop(folder, cities=())
    shop.add_city("Puri", launch, restaurants=36)
    shop.settings += settings
    return shop


@pytest.fixture(scope="module")
def day_zero(tmp_path_factory):
    shop = opening(tmp_path_factory.mktemp("day_zero"), settings="[exploration]\nrandom_share = 0.1")
    shop.restaurant("Puri-1")["diet"] = None
    shop.publish()
    return shop.client()


def feeds(client, count, **fields):
    return [client.feed(request(request_id=f"q{n}", **fields))["items"] for n in range(count)]


def newcomers(shop):
    return shop.client().release("Puri").explorer.newcomers


def test_the_share_steps_down_with_the_calendar():
    city = City(name="Puri", timezone="UTC", launch_date=date(2027, 3, 1), meals={}, exploration=Exploration())
    shares = [city.exploration_share(city.launch_date + timedelta(n)) for n in (-30, 0, 6, 7, 14, 21, 28, 41, 42, 900)]
    assert shares == [0.2, 0.2, 0.2, 0.16, 0.13, 0.1, 0.08, 0.06, 0.05, 0.05]


def test_calendar_shows_each_citys_own_plan(tmp_path):
    shop = opening(tmp_path, settings="[cities.Puri.exploration]\ncap = 0.15")
    rows = cli("calendar", "--input", shop.write().input, "--json").json()
    assert [row["exploration_share"] for row in rows] == [0.15, 0.15, 0.15, 0.13, 0.1, 0.08, 0.06, 0.05]
    assert (rows[1]["from"], rows[6]["starter_lists"], rows[7]["starter_lists"]) == (str(LAUNCH), True, False)
    assert "week 7 on" in cli("calendar", "--input", shop.input).out
    shop.settings += "\nweekly_shares = [0.3]"
    assert "above the cap" in cli("calendar", "--input", shop.write().input).err


def test_a_slipped_date_moves_the_share_and_the_clock_but_no_old_release(tmp_path):
    shop = opening(tmp_path, launch=DAY - timedelta(8))
    for back in range(9):
        shop.add_day("Puri", DAY - timedelta(back), 20)
    shop.publish(day=DAY - timedelta(1))
    assert (shop.status()["exploration_share"], newcomers(shop)["Puri-30"].age_days) == (0.16, 8)
    shop["cities"][0]["launch_date"] = DAY - timedelta(2)
    shop.publish()
    assert (shop.status()["exploration_share"], newcomers(shop)["Puri-30"].age_days) == (0.2, 3)
    assert shop.client(date=DAY - timedelta(1)).release("Puri").manifest.city.launch_date == DAY - timedelta(8)


@pytest.mark.parametrize(("days", "share"), [(0, 0.2), (15, 0.13), (60, 0.05)])
def test_feeds_keep_to_the_plan_of_the_requests_own_day(day_zero, days, share):
    served = feeds(day_zero, 1500, at=f"{LAUNCH + timedelta(days)}T13:00")
    places = [[n for n, item in enumerate(feed) if item["source"] in ("explore", "random")] for feed in served]
    assert np.mean([len(own) for own in places]) / 10 == pytest.approx(share, abs=0.005)
    assert all(
        len(own) <= 2 and min(own, default=9) >= 5 and all(b - a > 1 for a, b in pairwise(own)) for own in places
    )
    assert all(len({item["restaurant_id"] for item in feed}) == 10 for feed in served)


def test_day_zero_feeds_are_full_and_varied_and_their_propensities_are_true(day_zero):
    served = feeds(day_zero, 4000, diet="veg")
    assert (
        len({item["restaurant_id"] for feed in served for item in feed}) == 23
    )  # All but the non_veg and the unknown.
    explored = [item for feed in served for item in feed if item["source"] == "explore"]
    counts, logged = Counter(item["restaurant_id"] for item in explored), {}
    for item in explored:
        assert logged.setdefault(item["restaurant_id"], item["propensity"]) == pytest.approx(item["propensity"])
    assert sum(logged.values()) == pytest.approx(1, abs=3 / len(explored))  # The rest is too unlikely to have come up.
    due = [logged[one] * len(explored) for one in counts]
    assert stats.chisquare(list(counts.values()), due, sum_check=False).pvalue > 0.001

    sliced = [item for feed in served for item in feed if item["source"] == "random"]
    assert len(sliced) == pytest.approx(400, abs=60)
    assert all(item["propensity"] == 1 / len(item["candidates"]) for item in sliced)
    places = [(item["candidates"].index(item["restaurant_id"]) + 0.5) / len(item["candidates"]) for item in sliced]
    assert stats.kstest(places, "uniform").pvalue > 0.001


def test_with_bare_listings_the_cuisines_take_turns(tmp_path):
    shop = opening(tmp_path)
    for n, row in enumerate(shop["restaurants"]):
        row.update(lat=None, lon=None, area="North", cuisines=f"Cuisine {n // 6}")
    shop.publish()
    for shown in (shop.feed(), shop.ready_list()["restaurant_ids"]):
        assert len({shop.restaurant(one)["cuisines"] for one in shown[:6]}) == 6


def test_a_short_feed_is_the_start_of_a_long_one(day_zero):
    for n in range(100):
        asked = request(request_id=f"q{n}")
        assert day_zero.feed(asked, 4)["items"] == day_zero.feed(asked, 10)["items"][:4]
    assert {item["source"] for item in day_zero.feed(request(), explore=False)["items"]} == {"popular"}


def test_a_slot_goes_to_what_suits_the_request(day_zero):
    def explored(**fields):
        slots = [item for feed in feeds(day_zero, 100, **fields) for item in feed if item["source"] == "explore"]
        return np.array([int(item["restaurant_id"][5:]) for item in slots])

    # Odd numbers are in the South. The North has nine Odia places, and a feed shows eight of them anyway.
    assert (explored(area="South") % 2).mean() > 0.95 > 0.05 > (explored() % 2).mean()
    assert (explored(favourite_cuisines=["Odia"]) % 4 == 2).mean() > 0.45


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=6), st.integers(1, 5))
def test_a_propensity_is_the_exact_chance_of_each_slot(weights, count):
    count, steps = min(count, len(weights)), 300
    taken, logged = np.zeros((2, count, len(weights)))
    for step, start in product(range(steps), range(count)):
        hits, chances = pick(np.array(weights), count, Dice(0, 0, (step + 0.5) / steps, (start + 0.5) / count, 0, 0))
        assert len(set(hits)) == count
        taken[range(count), hits] += 1 / steps / count
        logged[range(count), hits] = chances
    assert np.abs(taken - logged).max() <= 1 / steps


def test_the_weights_are_those_of_thompson_sampling():
    assert chances_of_being_best(np.array([1, 21.0]), np.array([1, 381.0]))[0] == pytest.approx(0.948, abs=0.002)
    assert chances_of_being_best(np.array([1, 21.0]), np.array([24, 404.0]))[0] == pytest.approx(0.306, abs=0.003)
    random = np.random.default_rng(0)
    alpha, beta = random.uniform(0.5, 30, 12), random.uniform(200, 900, 12)
    wins = np.bincount(random.beta(alpha, beta, (200_000, 12)).argmax(1), minlength=12) / 200_000
    assert chances_of_being_best(alpha, beta) == pytest.approx(wins, abs=0.005)


def test_a_requests_weights_are_those_of_a_posterior_draw():
    random = np.random.default_rng(0)
    mean, spread = random.normal(0, 0.5, 10), random.uniform(0, 0.6, 10)
    wins = np.bincount(random.normal(mean, spread + 0.1, (200_000, 10)).argmax(1), minlength=10) / 200_000
    assert chances_of_best_draw(mean, spread) == pytest.approx(wins, abs=0.02)


def test_the_baselines_and_a_guess_of_zero():
    orders, views, guess = np.array([8.0, 1, 0]), np.array([100.0, 100, 100]), np.array([0, 0.04, 0.04])
    greedy = merit_weights(Exploration(policy="epsilon_greedy", epsilon=0.3), orders, views, guess, 1)
    assert greedy == pytest.approx([0.8, 0.1, 0.1])
    for policy in ("flat", "thompson"):
        assert merit_weights(Exploration(policy=policy), orders, views, guess, 1)[0] > 0.9


def test_the_floor_gets_every_restaurant_its_views_and_the_best_the_rest():
    random, plan, rates = np.random.default_rng(0), Exploration(), np.array([0.01] * 19 + [0.1])
    orders, views = np.zeros((2, 20))
    for day in range(14):
        merit = merit_weights(plan, orders, views, np.full(20, 0.04), 2)
        weights = slot_weights(merit, floor_weights(views_owed(plan, views, np.full(20, day)), 600))
        shown = random.multinomial(600, weights / weights.sum())
        views, orders = views + shown, orders + random.binomial(shown, rates)
    assert views.min() >= 200
    assert views[-1] > 3000


def test_a_floor_that_traffic_cannot_pay_for_leaves_most_slots_to_merit():
    assert slot_weights(np.array([1.0, 0]), floor_weights(np.array([0, 900.0]), slots=100)) == pytest.approx([0.9, 0.1])


def test_pauses_and_graduation(tmp_path):
    shop = opening(tmp_path, launch=DAY - timedelta(5))
    for back in range(6):
        shop.add_day("Puri", DAY - timedelta(back), 60)
    customers = {
        "Puri-20": [{"status": "cancelled"}, {}, {}],
        "Puri-21": [{"status": "cancelled"}] * 6 + [{}],
        "Puri-22": [{"rating": 1}] * 6 + [{"rating": 4}],
        "Puri-0": [{"rating": 5}] * 30,
    }
    for restaurant, orders in customers.items():
        for n, more in enumerate(orders):
            shop.order(restaurant, f"{DAY - timedelta(n % 5)} 13:00", f"{restaurant}-{n}", **more)
    for _ in range(20):
        shop.order("Puri-23", f"{DAY} 13:00", "one grudge", rating=1)
    result = shop.publish()
    states = {name: one.paused_for or one.state for name, one in newcomers(shop).items()}
    assert [states.get(f"Puri-{n}") for n in (0, 20, 21, 22, 23)] == [
        None,
        "exploring",
        "cancellations",
        "low ratings",
        "exploring",
    ]
    assert "cannot learn order rates" in result.err
    explored = {item["restaurant_id"] for feed in feeds(shop.client(), 500) for item in feed if item["propensity"] < 1}
    assert not explored & {"Puri-21", "Puri-22"}
    assert "paused" in shop.status()["problems"][0]


def test_views_teach_the_weights_but_pending_ones_and_a_scrapers_do_not(tmp_path):
    shop = opening(tmp_path, launch=DAY, settings="[exploration]\nfloor_views = 0")
    shop["restaurants"] = shop["restaurants"][:4]
    for n, restaurant in product(range(200), range(2)):
        shop.view(f"Puri-{restaurant}", f"{DAY} 13:00", f"u{n}")
        if restaurant == 0 and n < 12:
            shop.order("Puri-0", f"{DAY} 13:10", f"u{n}")
    for n in range(2000):
        shop.view("Puri-2", f"{DAY} 23:45", f"late{n}")
    shop.publish()
    weights = {name: one.weight for name, one in newcomers(shop).items()}
    assert weights["Puri-0"] > weights["Puri-2"] == weights["Puri-3"] > weights["Puri-1"]
    for n in range(20_000):
        shop.view(f"Puri-{n % 4}", f"{DAY} 12:00", "scraper", position=5)
    shop.publish()
    assert newcomers(shop)["Puri-0"].weight == pytest.approx(weights["Puri-0"], abs=0.1)
    assert ids(shop.client().feed(request()))[0] == "Puri-0"


def test_debts_that_cannot_be_met_do_not_starve_a_restaurant_that_is_still_in_time():
    merit, is_overdue = np.full(101, 1 / 101), np.arange(101) > 0
    owed = np.where(is_overdue, 150, 17)
    assert 200 * slot_weights(merit, floor_weights(owed, 200, is_overdue))[0] >= 17
    # Where traffic can pay, the overdue are still paid.
    assert 20_000 * slot_weights(merit, floor_weights(owed, 20_000, is_overdue))[1] >= 150
