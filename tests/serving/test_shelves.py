"""Shelves, home screens, filters, later pages and reasons, through the client and `firstbite rank`."""

import json
import os
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from firstbite.errors import UsageError
from firstbite.store.city_log import CityLog
from firstbite.store.folder import Folder
from shop import CUISINES, DAY, Shop, cli, ids, request

NEXT = DAY + timedelta(1)
SHELVES = ["feed", "order_again", "new_here", "popular", "similar"]
EVERY = [f"Puri-{n}" for n in range(36)]
NEW, CHAIN = set(EVERY[24:]), {f"Puri-{n}" for n in (0, 4, 8, 12, 16)}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Thirty-six restaurants: twelve are new, five are one chain, one is blocked, and one has no price."""
    shop = Shop(tmp_path_factory.mktemp("town"), cities=())
    shop.add_city("Puri", DAY - timedelta(200), restaurants=36)
    for back in range(14):
        shop.add_day("Puri", DAY - timedelta(back), 60)
    for restaurant in NEW:
        shop.restaurant(restaurant)["listed_at"] = DAY - timedelta(5)
    for restaurant in CHAIN:
        shop.restaurant(restaurant)["chain"] = "Dum Pukht"
    shop.restaurant("Puri-1")["price"] = None
    for back, (restaurant, rating) in enumerate([(9, 5), (6, 1), (6, 5), (5, None), (7, 5), (9, 4)]):
        shop.order(f"Puri-{restaurant}", f"{DAY - timedelta(back)} 13:00", "regular", rating=rating)
    shop.order("Puri-10", f"{DAY} 14:00", "regular", status="cancelled")
    shop.settings += "[exploration]\nsteady_share = 0.2\nrandom_share = 0.1\n"
    shop.publish()
    shop.command("block", "--restaurant", "Puri-7")
    return shop


@pytest.fixture(scope="module")
def client(town):
    return town.client()


def shelf(client, name, top=50, **fields):
    return ids(client.feed(request(shelf=name, **fields), top))


def test_order_again_holds_what_went_well_and_may_be_shown(client):
    assert shelf(client, "order_again", user_id="regular") == ["Puri-9", "Puri-5"]
    assert shelf(client, "order_again", user_id="regular", diet="veg") == ["Puri-9"]
    assert shelf(client, "order_again", recent_orders=["Puri-3", "gone"]) == ["Puri-3"]
    assert shelf(client, "order_again", user_id="stranger") == []


def test_new_here_holds_a_restaurant_for_thirty_days(client):
    assert set(shelf(client, "new_here")) == NEW
    assert set(shelf(client, "new_here", at=f"{DAY + timedelta(24)}T23:00")) == NEW
    assert shelf(client, "new_here", at=f"{DAY + timedelta(25)}T00:00") == []


def test_popular_is_the_same_for_everybody_in_an_area(client):
    guests = client.feed(request(shelf="popular"))["items"]
    own = client.feed(request(shelf="popular", user_id="regular", recent_searches=["pizza"]))["items"]
    assert own == guests
    assert (guests[0]["restaurant_id"], guests[0]["reason"]) == ("Puri-0", "Popular in North")
    assert shelf(client, "popular", area="South")[0] == "Puri-1"


def test_similar_leads_with_the_cuisine_and_leaves_out_the_chain(client):
    biryani = {f"Puri-{n}" for n in range(0, 36, 4)}
    similar = shelf(client, "similar", similar_to="Puri-4")
    assert set(similar[:4]) == biryani - CHAIN
    assert CHAIN.isdisjoint(similar)
    assert shelf(client, "similar", similar_to="unknown") == []


def test_a_restaurant_has_one_score_on_the_personal_shelves(client):
    def scores(name):
        items = client.feed(request(shelf=name, user_id="regular"), 50)["items"]
        return {item["restaurant_id"]: item["score"] for item in items}

    assert (scores("order_again") | scores("new_here")).items() < scores("feed").items()


FILTERS = st.fixed_dictionaries(
    {},
    optional={
        "cuisines": st.lists(st.sampled_from([*CUISINES, "BIRYANI", "Martian"]), max_size=3),
        "max_price": st.integers(100, 600),
        "pure_veg": st.booleans(),
        "exclude": st.lists(st.sampled_from([*EVERY, "unknown"]), max_size=8),
    },
)
REQUESTS = st.fixed_dictionaries(
    {"request_id": st.uuids().map(str), "similar_to": st.sampled_from(EVERY)},
    optional={
        "user_id": st.sampled_from(["regular", "stranger"]),
        "diet": st.just("veg"),
        "filters": FILTERS,
        "recent_searches": st.just(["odia"]),
    },
).map(lambda fields: request(**fields))


def may_be_shown(town, asked):
    filters = asked.get("filters", {})
    cuisines = {cuisine.lower() for cuisine in filters.get("cuisines", [])}
    return {
        row["restaurant_id"]
        for row in town["restaurants"]
        if row["restaurant_id"] not in ["Puri-7", *filters.get("exclude", []), *asked.get("shown", [])]
        and not (asked.get("diet") and row["diet"] == "non_veg")
        and not (filters.get("pure_veg") and row["diet"] != "veg")
        and not ("max_price" in filters and (row["price"] or 1e9) > filters["max_price"])
        and (not cuisines or row["cuisines"].lower() in cuisines)
    }


@given(
    asked=REQUESTS,
    shelves=st.permutations(SHELVES),
    shown=st.lists(st.sampled_from([*EVERY, "unknown"]), max_size=12),
    top=st.integers(1, 40),
)
def test_a_home_screen_keeps_every_rule_and_shows_nothing_twice(town, client, asked, shelves, shown, top):
    asked |= {"shelves": shelves, "shown": shown}
    home, allowed = client.home(asked, top), may_be_shown(town, asked)
    assert [feed["shelf"] for feed in home["shelves"]] == shelves
    for feed in home["shelves"]:
        cards = ids(feed)
        assert len(set(cards)) == len(cards)
        assert set(cards) <= allowed
        if feed["shelf"] in ("feed", "popular"):
            assert len(cards) == min(top, len(allowed))
        assert all(set(item.get("candidates", [])) <= allowed | set(shown) for item in feed["items"])
        assert all(item["reason"] and 0 <= item["score"] <= 1 for item in feed["items"])
        allowed -= set(cards)
    logged = [(row["shelf"], row["position"], row["restaurant_id"]) for row in client.impressions(asked, home)]
    assert logged == [
        (feed["shelf"], item["position"], item["restaurant_id"]) for feed in home["shelves"] for item in feed["items"]
    ]
    assert all(feed["items"][0]["position"] == len(shown) + 1 for feed in home["shelves"] if feed["items"])


@given(asked=REQUESTS, name=st.sampled_from(SHELVES), sizes=st.lists(st.integers(1, 12), min_size=2, max_size=5))
def test_pages_make_up_the_whole_feed(client, asked, name, sizes):
    asked, items = asked | {"shelf": name}, []
    for size in sizes:
        items += client.feed(asked | {"shown": [item["restaurant_id"] for item in items]}, size)["items"]
    assert items == client.feed(asked, sum(sizes))["items"]


def test_the_chain_rule_holds_across_pages(client):
    page = ids(client.feed(request(shown=["Puri-16", "Puri-12"], recent_orders=sorted(CHAIN)), 9, explore=False))
    assert [restaurant in CHAIN for restaurant in page] == [False] * 8 + [True]


def test_propensities_are_true_after_filters_and_another_page(client):
    asked = request(shown=["Puri-30", "unknown", "Puri-3"], filters={"max_price": 470})
    picks, chances, positions = Counter(), {}, set()
    for n in range(1500):
        feed = client.feed(asked | {"request_id": f"q{n}"})
        drawn = [item for item in feed["items"] if item["source"] in ("explore", "random")]
        positions |= {item["position"] for item in drawn}
        if [item["source"] for item in drawn] == ["explore", "explore"]:
            picks[drawn[0]["restaurant_id"]] += 1
            assert chances.setdefault(drawn[0]["restaurant_id"], drawn[0]["propensity"]) == drawn[0]["propensity"]
    assert positions == {6, 7, 8, 9, 10}
    assert "Puri-30" not in picks
    assert len(picks) > 3
    assert sum(chances.values()) == pytest.approx(1, abs=0.01)
    expected = [picks.total() * chances[restaurant] / sum(chances.values()) for restaurant in picks]
    assert stats.chisquare(list(picks.values()), expected).pvalue > 0.001


def test_each_reason_is_true_of_its_card(client):
    asked = request(
        user_id="regular", recent_opens=["Puri-3"], recent_searches=["odia"], favourite_cuisines=["biryani"]
    )
    reasons = {item["restaurant_id"]: item["reason"] for item in client.feed(asked, 50)["items"]}
    assert [reasons[f"Puri-{n}"] for n in (2, 9, 3, 0, 13)] == [
        "Matches your search",
        "You have ordered here before",
        "You looked at this recently",
        "Because you like Biryani",
        "Like places you have ordered from",
    ]
    reasons = {item["restaurant_id"]: item["reason"] for item in client.feed(request(), 50)["items"]}
    assert [reasons[f"Puri-{n}"] for n in (2, 27, 15)] == ["Popular in North", "New here", "Serves Chinese"]
    similar = client.feed(request(shelf="similar", similar_to="Puri-2"))["items"][0]
    assert (similar["reason_code"], similar["reason"]) == ("similar", "Similar to Odia House 2")


def test_explain_knows_filters_pages_and_shelves(client):
    def why(**fields):
        return " ".join(client.explain(request(**fields), "Puri-2"))

    assert "Its price, 170, is over max_price" in why(filters={"max_price": 160})
    assert "shown it already" in why(shown=["Puri-2"])
    assert "new_here shelf holds only new" in why(shelf="new_here")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shelf": "trending"}, "shelf: Input should be 'feed'"),
        ({"shelves": ["feed", "similar"]}, "needs similar_to"),
        ({"shelves": ["feed", "feed"]}, "a shelf twice"),
        ({"filters": {"pureVeg": True}}, "filters.pureVeg: is not a known name"),
        ({"pure_veg": True}, "write filters.pure_veg"),
        ({"filters": {"max_price": -1}}, "filters.max_price"),
        ({"shown": ["r"] * 1001}, "shown.*at most 1000"),
        ({"values": {"discount": {"r": "half"}}}, "values.discount.r"),
    ],
)
def test_a_bad_request_names_its_field(client, fields, message):
    with pytest.raises(UsageError, match=message):
        client.home(request(**fields))


def test_rank_answers_shelves_and_home_screens(town, client, tmp_path):
    asked = [request(shelf="new_here", shown=["Puri-24"]), request(shelves=["popular", "feed"])]
    (requests := tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, asked)))
    result = cli("rank", "--store", town.store, requests, "--top", 2, "--impressions", log := tmp_path / "log.jsonl")
    assert list(map(json.loads, result.out.splitlines())) == [client.feed(asked[0], 2), client.home(asked[1], 2)]
    rows = [(row["shelf"], row["position"]) for row in map(json.loads, log.read_text().splitlines())]
    assert rows == [("new_here", 2), ("new_here", 3), ("popular", 1), ("popular", 2), ("feed", 1), ("feed", 2)]


def test_every_match_of_a_search_comes_before_a_starter_however_many_there_are(shop):
    shop.add_city("Konark", NEXT, restaurants=240)
    shop["starter_lists"] = [{"city": "Konark", "restaurant": "Konark-0"}]
    shop.publish("--city", "Konark")
    feed = shop.feed(61, city="Konark", recent_searches=["pizza"])
    assert (set(feed[:60]), feed[60]) == ({f"Konark-{n}" for n in range(1, 240, 4)}, "Konark-0")


def test_a_temporary_closure_holds_on_every_shelf_until_it_ends(live):
    since, client = datetime(2027, 3, 21, 7, 30, tzinfo=UTC), live.client()
    closed = {"temporary_closures": {"Puri-0": [(since, since + timedelta(hours=1))]}}
    CityLog(Folder(live.store), "Puri").commit(lambda entry: entry.model_copy(update=closed))
    for time, is_open in ("12:59", True), ("13:00", False), ("13:59", False), ("14:00", True):
        home = client.home(request(at=f"{NEXT}T{time}", recent_orders=["Puri-0"]))
        assert any("Puri-0" in ids(feed) for feed in home["shelves"]) == is_open
    assert client.explain(request(), "Puri-0")[1] == "It is closed for now, until 21 March 2027, 14:00."


def test_a_block_holds_while_another_thread_loads_a_release(live):
    live.command("rollback")
    client = live.client()
    old = client.feed(request())["release_id"]
    live.command("resume")
    CityLog(Folder(live.store), "Puri").commit(lambda entry: entry.model_copy(update={"live": entry.releases[-1]}))
    # Reading a pipe holds the thread in the middle of the load.
    path = live.release_folder() / "restaurants.json"
    whole = path.rename(live.store / "whole").read_bytes()
    os.mkfifo(path)
    (loader := threading.Thread(target=client.refresh)).start()
    with path.open("wb") as pipe:
        (live.store / "whole").replace(path)
        live.command("block", "--restaurant", "Puri-0")
        during = client.feed(request())
        pipe.write(whole)
    loader.join()
    after = client.feed(request())
    assert during["release_id"] == old != after["release_id"]
    assert "Puri-0" not in ids(during) + ids(after)
