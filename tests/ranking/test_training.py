import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from firstbite.config import Settings
from firstbite.learn.plan import city_weights
from firstbite.learn.promotion import AT_LAUNCH, compare, goes_live, judge
from firstbite.learn.specs import ranker_spec
from firstbite.learn.training import fit_model, untrained_model
from firstbite.models.ranker.choice_model import Groups, fit_linear
from firstbite.models.ranker.score import Ranker, RankerFile
from firstbite.pipeline.context import RunOptions
from firstbite.pipeline.dry_run import dry_run
from firstbite.scorers.model import Model
from firstbite.store.folder import Folder
from firstbite.store.model_log import ModelLog
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

SETTINGS = Settings()
SPEC = ranker_spec(SETTINGS.models)


@pytest.fixture
def shop(tmp_path):
    """People here like the far end of each area's street, which only training can find out."""
    shop = Shop(tmp_path, days=30)
    for row in shop["restaurants"]:
        row["lon"] = round(85.82 + 0.004 * (11 - int(row["restaurant_id"][5:])), 3)
    shop.settings = ""
    return shop


def gather(shop):
    with dry_run(Folder(shop.write().input), DAY, SETTINGS, RunOptions(), validate=True) as run:
        return run.logs.gather(run.logs.days())


def test_it_trains_on_the_first_run_then_weekly_and_never_uses_a_later_model(shop):
    trained = []
    for back in (8, 2, 1, 5):
        shop.publish(day=DAY - timedelta(back))
        trained.append(shop.client(date=DAY - timedelta(back)).release("Puri").manifest.model.trained_through)
        # Turn the street round, which outdates the first model. Between two equally good ones, promotion is chance.
        for row in shop["restaurants"]:
            row["lon"] = round(85.82 + 0.004 * int(row["restaurant_id"][5:]), 3)
    assert [(DAY - day).days for day in trained] == [8, 8, 1, 8]


def test_a_model_that_does_not_hold_up_stays_out_and_the_lists_still_refresh(shop):
    shop.publish(day=DAY - timedelta(1))
    before = shop.status()
    shop.settings = "[models]\nranker = false"  # The plain blend takes near for good.
    assert "does not hold up, so the old one stays" in shop.publish().err
    assert (shop.status()["model_id"], shop.status()["date"]) == (before["model_id"], str(DAY))
    assert ModelLog(Folder(shop.store)).attempts()[-1].model is None


def test_helping_old_users_does_not_excuse_hurting_new_ones(shop):
    held_out = gather(shop).held_out
    for n, batch in enumerate(held_out):
        is_new = (batch.evidence.order_count == 0) & (np.arange(len(batch.is_chosen)) % 5 == 0)
        evidence = replace(batch.evidence, order_count=1 * ~is_new)
        held_out[n] = replace(batch, evidence=evidence)
        batch.columns["biased"] = batch.is_chosen * np.where(is_new, -1.0, 1)[:, None]
    challenger = Model(Ranker(RankerFile(linear_features=["biased"], shared_weights=[1])))
    everyone, new = compare(challenger, {"no model": untrained_model(SETTINGS)}, held_out, SPEC.promotion)
    assert everyone.challenger > everyone.live
    assert (everyone.holds_up, new.holds_up) == (True, False)


def verdict(lead, group="all users", against="the live model", orders=150, seed=0):
    """Two models that put a third of the orders in different places."""
    random = np.random.default_rng(seed)
    old = random.random(orders)
    new = old + lead + random.normal(0, 0.3, orders) * (random.random(orders) < 0.35)
    return judge(group, against, new, old, np.ones(orders), np.arange(orders) // 2, SPEC.promotion)


def test_an_equal_challenger_is_seldom_refused_and_a_worse_one_is():
    assert np.mean([verdict(0, seed=seed).holds_up for seed in range(500)]) > 0.98
    assert not any(verdict(-0.03, orders=2000, seed=seed).holds_up for seed in range(50))


def test_a_model_that_loses_to_none_at_launch_stays_out_unless_the_live_one_is_worse():
    behind_none = verdict(-0.03, AT_LAUNCH, "no model", 1000)
    assert not goes_live([verdict(0.05), verdict(0, AT_LAUNCH, orders=1000), behind_none])
    assert goes_live([verdict(0.05), verdict(0.05, AT_LAUNCH, orders=1000), behind_none])


def test_examples_follow_the_data_where_a_few_people_order_a_lot(shop):
    for n, row in enumerate(shop["orders"]):
        row["user_id"] = f"regular{n % 11}"
    assert gather(shop).size > 0.9 * 23 * 60


def test_training_sees_the_visits_opens_but_not_the_one_that_is_part_of_ordering(shop):
    for row in shop["orders"]:
        for minute, opened in (("10", "Puri-11"), ("14", row["restaurant_id"])):
            at = f"{row['ordered_at'][:14]}{minute}:00"
            shop["actions"].append({"user_id": row["user_id"], "acted_at": at, "kind": "open", "restaurant_id": opened})
    for batch in gather(shop).train:
        opened, is_other = (
            batch.columns["just_opened"] > 0,
            batch.evidence.picks.restaurant != batch.market.catalogue.index["Puri-11"],
        )
        assert opened[~is_other].mean() > 0.95
        assert not opened[is_other].any()


def test_features_know_nothing_of_their_own_day_or_later(shop):
    for n in range(40):
        shop.order("Puri-10", f"{DAY - timedelta(n % 3)} 13:00", f"late{n}")
    plain = gather(Shop(shop.input.parent / "plain", days=30))
    changed = gather(shop)
    for found in (plain, changed):
        assert max(batch.window.last_day for batch in found.train) < min(
            b.window.snapshot.listed_by for b in found.held_out
        )
    assert [scene.market.stats["orders"].tolist() for scene in changed.scenes] == [
        scene.market.stats["orders"].tolist() for scene in plain.scenes
    ]


def test_a_day_that_failed_its_gate_teaches_nothing(shop):
    for n in range(600):
        shop.order("Puri-11", f"{DAY - timedelta(12)} 13:00", f"junk{n}")
    for scene in gather(shop).scenes:
        assert scene.market.stats["orders"][scene.market.catalogue.index["Puri-11"]] < 100


def test_views_are_learned_from_with_their_positions(shop):
    for row in shop["orders"]:
        for position, restaurant in enumerate(dict.fromkeys(["Puri-0", "Puri-1", row["restaurant_id"]]), start=1):
            shop.view(
                restaurant, row["ordered_at"], row["user_id"], position, request=row["order_id"], area=row["area"]
            )
    for batch in gather(shop).train:
        assert batch.is_rival.sum(1).max() <= 3
        assert (batch.attention[batch.is_rival] <= 0).all()


def test_position_does_not_pass_for_quality():
    """The feature only decides the order of the feed. With position in the model, it gets no credit."""
    random, attention = np.random.default_rng(0), np.log(np.arange(1, 6) ** -1.0)
    feature = np.take_along_axis(x := random.normal(size=(5000, 5)), np.argsort(-x + random.normal(size=x.shape)), 1)
    chosen = np.eye(5, dtype=bool)[(attention + random.gumbel(size=x.shape)).argmax(1)]
    groups = Groups(np.full(5000, 5), chosen.ravel(), np.ones(5000))
    columns = np.stack([feature.ravel(), np.tile(attention, 5000)]).astype(np.float32)
    assert fit_linear(groups, columns[:1], np.zeros(1), np.ones(1))[0] > 0.3
    assert fit_linear(groups, columns, np.array([0, 1.0]), np.ones(2)) == pytest.approx([0, 1], abs=0.07)


def test_a_new_citys_weight_grows_with_its_orders_and_levels_off():
    weights = [city_weights({"old": 1_000_000, "new": orders}, SPEC)["new"] for orders in (0, 200, 2000, 10**6)]
    assert weights == pytest.approx([0, 0.083, 0.334, 0.5], abs=0.002)


def test_a_model_that_is_off_is_not_trained(shop):
    shop.settings = "[models]\ncohorts = false\nblend_k = 5"
    shop.publish()
    model = shop.client().release("Puri").model.model
    assert "embeddings" not in model.parts
    assert not {"embedding_match", "cohort_lift"} & {
        *model.ranker.file.linear_features,
        *model.ranker.file.tree_features,
    }
    assert json.dumps(model.parts["blend"].facts) == '{"k": 5.0}'


@pytest.mark.parametrize("split", ["time", "restaurant", "city"])
def test_evaluate_reports_groups_intervals_and_baselines(launch, tmp_path, split):
    (tmp_path / "defaults.toml").touch()
    options = "--config", tmp_path / "defaults.toml", "--split", split, "--city", "Pune", "--days", 7, "--json"
    rows = cli("evaluate", "--input", launch / "input", "--date", "2027-03-10", *options).json()
    assert all(row["low"] <= row["value"] <= row["high"] for row in rows)
    assert {"all", "new users", "early users", "new restaurants", "repeat orders"} <= {row["group"] for row in rows}
    scores = {row["ranking"]: row["value"] for row in rows if (row["group"], row["metric"]) == ("all", "ndcg@10")}
    assert max(scores, key=scores.get) == "firstbite"


@pytest.mark.parametrize("kept", [(), ("area",), ("lat", "lon")])
def test_it_trains_and_serves_on_the_required_columns_and_little_more(shop, kept):
    required = {"restaurant_id", "city", "order_id", "user_id", "ordered_at", *kept}
    for table in ("restaurants", "orders"):
        shop[table] = [{name: value for name, value in row.items() if name in required} for row in shop[table]]
    shop.settings = "[models]\ncold_warm = true\ndropout_net = true" * (not kept)
    assert "NDCG@10" in shop.publish().err
    assert shop.feed(lat=20.36, lon=85.82)[0] in (("Puri-0",) if kept else ("Puri-0", "Puri-1"))


def test_the_documented_plain_recipe_runs(shop):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    shop.settings = page.split("```toml")[1].split("```")[0]
    shop.publish()
    orders = [
        row["restaurant_id"]
        for row in shop["orders"]
        if row["area"] == "North" and row["ordered_at"][11:13] in ("12", "13")
    ]
    assert shop.shares()["Puri-0"] == pytest.approx(orders.count("Puri-0") / len(orders), abs=0.001)
    assert shop.client().release("Puri").model.model.ranker.file.linear_features == ["blend"]


def test_many_cities_take_the_rounds_in_turn_and_all_are_learned_from(tmp_path):
    shop = Shop(tmp_path, [f"City{n}" for n in range(9)], days=14, daily=12)
    examples = gather(shop)
    rounds = [(scene.window.snapshot.city, scene.window.round) for scene in examples.scenes if not scene.window.is_cold]
    assert len(rounds) == 9 + 3 * 6
    assert {number for _, number in rounds} == set(range(-1, 6))
    assert len(fit_model(examples, SETTINGS).ranker.file.city_weights) == 9
