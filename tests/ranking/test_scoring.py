"""What a feed makes of the logs and of what a person asks for, with no trained model."""

from collections import Counter
from datetime import timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstbite.errors import UsageError
from firstbite.features.chains import NO_CHAIN, spread
from shop import DAY, Shop, ids, request

pytestmark = pytest.mark.slow

LAUNCH = DAY + timedelta(1)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Sixty restaurants. Puri-12 to Puri-41 are one chain, which sells the most. A starter list is in force."""
    shop = Shop(tmp_path_factory.mktemp("town"), cities=())
    shop.add_city("Puri", DAY - timedelta(9), restaurants=60)
    for n in range(12, 42):
        shop.restaurant(f"Puri-{n}").update(name=["Mega Burger", "MEGA BURGER"][n % 2], cuisines="Burger")
    shop.restaurant("Puri-55").update(name="Cuttack Kitchen", menu_text="dahibara, ଛେନାପୋଡ଼, lasagne")
    shop.restaurant("Puri-57")["menu_text"] = "lasagne"
    shop.restaurant("Puri-2")["opening_hours"] = "ask the owner"
    for back in range(10):
        shop.add_day("Puri", DAY - timedelta(back), 40)
        for n in range(60):
            shop.order(f"Puri-{12 + 2 * (n % 15)}", f"{DAY - timedelta(back)} {9 + n % 12}:00", f"fan{back}-{n}")
    shop.order("Puri-0", f"{DAY - timedelta(2)} 13:00", "unhappy", rating=1)
    shop.order("Puri-0", f"{DAY - timedelta(2)} 13:00", "happy", rating=5)
    for n, opened in product(range(12), ("Puri-44", "Puri-46")):
        at = f"{DAY - timedelta(n % 9)} 12:00"
        shop["actions"].append({"user_id": f"looker{n}", "acted_at": at, "kind": "open", "restaurant_id": opened})
    shop["starter_lists"] = [{"city": "Puri", "restaurant": "Puri-4", "meal": "snacks"}]
    shop.publish()
    return shop


@pytest.fixture(scope="module")
def client(town):
    return town.client()


def feed(client, top=10, explore=False, **fields):
    return ids(client.feed(request(**fields), top, explore=explore))


def is_branch(restaurant):
    return 12 <= int(restaurant[5:]) < 42


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("dahibara", {"Puri-55"}),
        ("Dahibara near me!", {"Puri-55"}),
        ("dhaibara", {"Puri-55"}),
        ("lasagna", {"Puri-55", "Puri-57"}),
        ("ଛେନାପୋଡ଼", {"Puri-55"}),
        ("cuttack kitchen", {"Puri-55"}),
        ("Chinese", {f"Puri-{n}" for n in (3, 7, 11, 43, 47, 51, 55, 59)}),
    ],
)
def test_a_search_puts_its_matches_first_even_from_afar_and_against_starter_lists(client, search, found):
    asked = {"recent_searches": ["pizza", search], "at": f"{LAUNCH}T17:00", "user_id": "happy"}
    assert set(feed(client, len(found), **asked)) == found


def test_a_search_that_matches_nothing_changes_nothing(client):
    assert client.feed(request(recent_searches=["zzzz qqqq"])) == client.feed(request())


def test_a_stated_favourite_counts(client):
    def place(**fields):
        return feed(client, 60, **fields).index("Puri-42")

    assert place(favourite_cuisines=["odia"]) < place()


def test_a_place_just_opened_comes_back_with_its_companions_unless_it_was_rated_badly(client):
    usual, after = feed(client, 60), feed(client, 60, recent_opens=["Puri-44"])
    assert after[0] == "Puri-44"
    assert after.index("Puri-46") < min(10, usual.index("Puri-46"))
    assert feed(client, user_id="happy")[0] == "Puri-0"
    assert feed(client, 60, user_id="unhappy", recent_opens=["Puri-0"]).index("Puri-0") > usual.index("Puri-0")


def test_a_chain_gets_two_cards_in_ten_unless_it_is_asked_for(town, client):
    feeds = [feed(client, 30, True, request_id=f"q{n}") for n in range(60)]
    feeds += [town.ready_list()["restaurant_ids"][:30], feed(client, 30, recent_searches=["burger"])]
    assert {sum(map(is_branch, one[at : at + 10])) for one in feeds for at in range(21)} <= {1, 2}
    assert all(map(is_branch, feed(client, recent_searches=["mega burgers"])))


@given(st.lists(st.tuples(st.integers(NO_CHAIN, 2), st.integers(0, 1)), max_size=30))
def test_spreading_chains_loses_nobody_and_keeps_the_tiers(rows):
    chain, tier = np.array(sorted(rows, key=lambda row: row[1]), int).reshape(-1, 2).T
    order = list(spread(range(len(rows)), chain, tier))
    assert sorted(order) == list(range(len(rows)))
    assert tier[order].tolist() == tier.tolist()
    for place, one in enumerate(order):
        before = Counter(chain[order[max(0, place - 9) : place]].tolist())
        if chain[one] != NO_CHAIN and before[chain[one]] >= 2:  # Then nothing else in its tier would have done.
            rest = [other for other in order[place:] if tier[other] == tier[one]]
            assert all(chain[other] != NO_CHAIN and before[chain[other]] >= 2 for other in rest)


def test_unreadable_hours_come_last(town, client):
    assert feed(client, 60, True)[-1] == town.ready_list()["restaurant_ids"][-1] == "Puri-2"


def test_a_longer_feed_starts_with_the_shorter_one(client):
    for n in range(10):
        longest = client.feed(request(request_id=f"q{n}"), 60)["items"]
        assert all(client.feed(request(request_id=f"q{n}"), top)["items"] == longest[:top] for top in (3, 10, 45))


def test_scores_are_chances_of_an_order(client):
    items = client.feed(request(candidates=[f"Puri-{n}" for n in range(3, 12)]), explore=False)["items"]
    scores = [item["score"] for item in items]
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize("field", ["Diet", "diet ", "userId", "user-id", "deit", "latitude", "recent_search", "is_veg"])
def test_a_near_miss_of_a_field_is_refused(client, field):
    with pytest.raises(UsageError, match="is not a field; write"):
        client.feed(request(**{field: "veg"}))


def test_other_fields_are_passed_over(client):
    assert client.feed(request(date="x", device="x", app_version="x", lang="x")) == client.feed(request())


def launching(folder, days=3):
    shop = Shop(folder, cities=())
    shop.add_city("Puri", LAUNCH - timedelta(days), restaurants=24)
    for row in shop["restaurants"]:
        row.update(area="North", lat=20.36, lon=85.82, cuisines="Odia", price=150)
    return shop


def show(shop, back, rates, visits=100):
    """Each restaurant is shown to that many people, and (orders, opens) of them take it up."""
    for (number, (orders, opens)), n in product(rates.items(), range(visits)):
        restaurant, user, at = f"Puri-{number}", f"u{back}-{number}-{n}", f"{DAY - timedelta(back)} {9 + n % 12}"
        shop.view(restaurant, f"{at}:00", user)
        if n < orders:
            shop.order(restaurant, f"{at}:05", user)
        elif n < orders + opens:
            shop["actions"].append(
                {"user_id": user, "acted_at": f"{at}:01", "kind": "open", "restaurant_id": restaurant}
            )


def test_views_contradict_a_starter_row_within_days_and_opens_are_evidence(tmp_path):
    shop = launching(tmp_path)
    shop["starter_lists"] = [{"city": "Puri", "restaurant": "Puri-0"}]
    for back in range(3):
        show(shop, back, {0: (0, 2), 1: (3, 20), 2: (3, 3), 3: (3, 10)})
    shop.publish(day=DAY - timedelta(3))
    assert shop.feed()[0] == "Puri-0"
    shop.publish()
    assert [one for one in shop.feed(24) if int(one[5:]) < 4] == ["Puri-1", "Puri-3", "Puri-2", "Puri-0"]


def test_an_unproven_restaurant_starts_from_its_like_and_not_from_the_much_shown(tmp_path):
    shop = launching(tmp_path)
    for back in range(3):
        show(shop, back, dict.fromkeys(range(3), (30, 60)), visits=300)
        show(shop, back, {n: (int(n % 3 == back), 1) for n in range(3, 20)}, visits=30)
    shop.publish()
    shares = shop.shares()
    assert shares["Puri-23"] < 2 * shares["Puri-10"] < shares["Puri-0"] / 2


def test_a_restaurant_that_gets_worse_is_noticed(tmp_path):
    shop = launching(tmp_path, days=28)
    for back in range(28):
        show(shop, back, {0: (8 if back > 6 else 1, 0), 1: (4 if back > 6 else 8, 0), 2: (5, 0)}, visits=40)
    shop.publish()
    assert shop.feed()[0] == "Puri-1"
    assert Counter(row["restaurant_id"] for row in shop["orders"]).most_common(1)[0][0] == "Puri-0"


def test_public_ratings_are_a_prior(tmp_path):
    shop = launching(tmp_path, days=0)
    for n, row in enumerate(shop["restaurants"]):
        row.update(rating={5: 4.7, 6: 5, 7: 2.9}.get(n, 3.8 + n % 3 / 10), rating_count={5: 900, 6: 1}.get(n, 100))
    shop.publish()
    shown = shop.feed(24)
    assert (shown[0], set(shown[-2:])) == ("Puri-5", {"Puri-6", "Puri-7"})


def test_people_of_no_known_area_are_an_area_of_their_own(shop):
    for back, n in product(range(21), range(4)):
        shop.order("Puri-9", f"{DAY - timedelta(back)} {(9, 13, 17, 20)[n]}:00", f"nowhere{back}-{n}", area=None)
    shop.publish()
    assert shop.feed(area=None)[0] == shop.ready_list(None)["restaurant_ids"][0] == "Puri-9"
    assert shop.feed(area="South")[0] == "Puri-1"


def test_an_open_on_launch_day_is_worth_less_than_orders(tmp_path):
    shop = launching(tmp_path, days=1)
    for n in range(60):
        shop.order(f"Puri-{n % 4}", f"{DAY} {9 + n % 12}:00", f"u{n}")
        opened = f"Puri-{n % 4 if n else 20}"
        shop["actions"].append(
            {"user_id": f"v{n}", "acted_at": f"{DAY} 13:00", "kind": "open", "restaurant_id": opened}
        )
    shop.publish()
    shares = shop.shares()
    assert shares["Puri-21"] < shares["Puri-20"] < shares["Puri-1"] / 3
