"""Rows in against rows out, for how far back a market looks and how its views are weighed."""

import pytest

from firstbite.aggregate.state import sum_views
from sql_rows import DAY, ago, engine_with, run, table

SNAPSHOTS = [{"snapshot": 0, "city": "Puri", "first_day": ago(364), "last_day": DAY}]
NO_DAYS = table("city day:date")


@pytest.mark.parametrize(
    ("orders_each", "setting", "half_life", "days"),
    [(400, None, 28, 112), (24, None, 56, 224), (22, None, 56, 224), (1, None, 180, 365), (400, 2.0, 2, 112)],
)
def test_a_market_looks_four_half_lives_back(orders_each, setting, half_life, days):
    orders = [{"city": "Puri", "restaurant_id": "r1", "day": DAY}] * orders_each
    given = {"orders": orders, "snapshots": SNAPSHOTS, "skipped_days": NO_DAYS}
    found = run("market/horizons", select="half_life, first_day", parameters={"half_life_days": setting}, **given)
    assert found == [(half_life, ago(days - 1))]


def test_the_state_weighs_each_day_against_its_base_day_and_leaves_out_a_failed_one():
    horizon = SNAPSHOTS[0] | {"half_life": 2.0, "first_day": ago(6), "base_day": ago(2)}
    cell = {"city": "Puri", "area_key": "", "meal": "lunch", "restaurant_id": "r1", "shelf": "feed", "position": 1}
    views = [cell | {"day": ago(back), "settled": 1.0, "exposure": 8.0, "ordered": 0.0} for back in (0, 1, 2, 6, 7)]
    skipped = [{"city": "Puri", "day": ago(1)}]
    with engine_with(horizons=[horizon], views=views, viewer_hours=views, skipped_days=skipped) as engine:
        sum_views(engine)
        assert engine.rows("SELECT terms, cards, exposure FROM view_state") == [
            {"terms": 3, "cards": 2 + 1 + 0.25, "exposure": 16 + 8 + 2}
        ]
