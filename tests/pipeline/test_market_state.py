"""A night carries the summed views over, and publishes what summing every day afresh would."""

import shutil
from datetime import timedelta

import pytest

from firstbite.aggregate.state import MarketState
from firstbite.store.folder import Folder
from firstbite.store.lake.ledger import Ledger
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

EVE = DAY - timedelta(1)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, ("Puri", "Cuttack"), days=22, daily=20)
    shop.settings += "[popularity]\nhistory_days = 20\nhalf_life_days = 9\n"
    for n, order in enumerate(shop["orders"]):
        city, at, user = order["restaurant_id"].partition("-")[0], order["ordered_at"], order["user_id"]
        for position in range(1, 4):
            shop.view(f"{city}-{(n + position) % 12}", at, user, position, f"q{n}", affinity=0.5 + n % 7)
    shop.publish(day=EVE)
    return shop


@pytest.fixture
def summed(monkeypatch):
    """Watches how many days back each day is that a night adds to Puri's state (1) or takes from it (-1)."""
    changes, roll_forward = set(), MarketState.roll_forward

    def watched(self, engine, skipped_days):
        roll_forward(self, engine, skipped_days)
        changes.clear()
        rows = engine.rows("SELECT day, sign FROM view_days WHERE city = 'Puri'")
        changes.update(((DAY - row["day"]).days, row["sign"]) for row in rows)

    monkeypatch.setattr(MarketState, "roll_forward", watched)
    return changes


def releases(shop):
    return [shop.status(city)["release_id"] for city in ("Puri", "Cuttack")]


def rebuilt(shop):
    shutil.rmtree(shop.store)
    shop.publish()
    return releases(shop)


def test_a_night_adds_its_own_day_drops_the_oldest_and_replaces_a_corrected_one(shop, summed):
    for n in range(20):
        shop.view("Puri-0", f"{DAY - timedelta(6)} 13:00", f"late{n}")
    shop.publish()
    assert {(0, 1), (6, 1), (6, -1), (20, -1)} <= summed
    assert not {back for back, _ in summed} & set(range(10, 20))
    assert releases(shop) == rebuilt(shop)
    assert summed == {(back, 1) for back in range(20)}


def test_a_day_that_fails_its_gate_later_leaves_the_state(shop, summed):
    for order in shop["orders"]:
        if order["restaurant_id"].startswith("Puri") and str(DAY - timedelta(6)) in order["ordered_at"]:
            order["status"] = "cancelled"
    assert "fails its gate" in shop.publish().err
    assert ((6, -1) in summed, (6, 1) in summed, (15, 1) in summed) == (True, False, False)
    assert releases(shop) == rebuilt(shop)


@pytest.mark.parametrize("change", ["a lost state", "another half-life"])
def test_a_state_that_does_not_fit_is_summed_afresh(shop, summed, change):
    if change == "a lost state":
        for entry in Ledger.read(Folder(shop.store), "market").days.values():
            (shop.store / entry.parts[0].path).unlink()
    else:
        shop.settings = shop.settings.replace("half_life_days = 9", "half_life_days = 20")
    shop.publish()
    assert summed == {(back, 1) for back in range(20)}


def test_forgetting_someone_leaves_the_state_in_use(shop, summed):
    assert cli("forget", "--store", shop.store, "--user", shop["orders"][0]["user_id"]).code == 0
    shop.publish()
    assert (8, 1) not in summed
