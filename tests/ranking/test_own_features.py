"""How the ranker uses the features that the settings declare."""

import math
from dataclasses import replace
from datetime import timedelta

import pytest

import firstbite
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, OLDER_TOWNS
from firstbite.simulate.world import DISCOUNT_PULL
from shop import DAY, Shop, cli, request

pytestmark = pytest.mark.slow


def weights(client, city="Puri"):
    return client.release(city).model.model.ranker.weights(city)


def log_odds(shop, restaurant, against, **fields):
    items = shop.client().feed(request(**fields), 12, explore=False)["items"]
    scores = {item["restaurant_id"]: item["score"] for item in items}
    return math.log(scores[restaurant] / scores[against])


def test_with_no_trained_model_the_prior_weighs_listed_and_live_values(tmp_path):
    shop = Shop(tmp_path)
    shop.settings += "[features.discount]\nprior = 10\n"
    for row in shop["restaurants"]:
        row["discount"] = 0
    shop.publish()
    plain = log_odds(shop, "Puri-8", "Puri-0")
    shop.restaurant("Puri-8")["discount"] = 0.5
    shop.publish()
    assert plain < 0
    assert log_odds(shop, "Puri-8", "Puri-0") == pytest.approx(plain + 5, abs=0.02)
    assert shop.ready_list()["restaurant_ids"][0] == "Puri-8"
    live = {"discount": {"Puri-8": 0.1, "unknown": 9}, "undeclared": {"Puri-0": 9}}
    assert log_odds(shop, "Puri-8", "Puri-0", values=live) == pytest.approx(plain + 1, abs=0.02)


def test_a_live_value_reaches_past_the_shortlist_and_never_past_a_search(tmp_path):
    shop = Shop(tmp_path, cities=())
    shop.add_city("Puri", DAY + timedelta(1), restaurants=120)
    shop.settings += "[features.discount]\nprior = 10\n"
    shop.restaurant("Puri-0")["discount"] = 0
    shop.publish()
    last = shop.feed(top=120)[-1]
    assert shop.feed(values={"discount": {last: 1}})[0] == last
    assert shop.feed(values={"discount": {"Puri-0": 1e300}})[0] == "Puri-0"
    found = shop.feed(values={"discount": dict.fromkeys(shop.feed(top=120)[::2], 1e300)}, recent_searches=["pizza"])
    assert {shop.restaurant(restaurant)["cuisines"] for restaurant in found} == {"Pizza"}


def test_a_simulated_discount_is_learned_and_a_wrong_prior_on_noise_is_washed_out(tmp_path):
    towns, last_day = [replace(town, discounts="fixed") for town in OLDER_TOWNS], LAUNCH - timedelta(1)
    write_tables(simulate_tables(towns, LAUNCH - timedelta(21), last_day, scale=0.5), tmp_path / "input")
    (tmp_path / "input" / "firstbite.toml").write_text("[features.discount]\n[features.noise]\nprior = 1\n")
    city = towns[0].name
    result = cli(
        "run", "--input", tmp_path / "input", "--store", tmp_path / "store", "--date", last_day, "--city", city
    )
    assert result.code == 0, result.err
    learned = weights(firstbite.Client(tmp_path / "store"), city)
    assert learned["features.discount"] == pytest.approx(DISCOUNT_PULL, rel=0.5)
    assert abs(100 * learned["features.noise"]) < 0.15  # In log odds for one standard deviation.


@pytest.mark.system
def test_a_discount_that_moves_each_day_is_learned_from_the_releases(tmp_path):
    """Tonight's catalogue says nothing of who gave the discount on an earlier day."""
    shop = Shop(tmp_path, days=0)
    shop.settings += "[features.discount]\n"
    for back in range(9, -1, -1):
        day, given = DAY - timedelta(back), [row["restaurant_id"] for row in shop["restaurants"] if row.get("discount")]
        shop.add_day("Puri", day, 150)
        for row in shop["orders"][-150:]:
            if row["restaurant_id"] in given:  # The discount doubles its orders.
                shop.order(row["restaurant_id"], row["ordered_at"], f"guest{len(shop['orders'])}", row["area"])
        for row in shop["restaurants"]:
            row["discount"] = shop.random.choice([0, 0.25])
        if not back:
            shop.settings = "[features.discount]\n"
        shop.publish(day=day)
    weight = weights(shop.client())["features.discount"]
    assert weight == pytest.approx(math.log(2) / 0.25, rel=0.3)
    # It counts in full for a well-known restaurant too.
    odds = [log_odds(shop, "Puri-2", "Puri-0", values={"discount": {"Puri-2": value}}) for value in (0, 0.25)]
    assert odds[1] - odds[0] == pytest.approx(weight / 4, abs=0.02)
