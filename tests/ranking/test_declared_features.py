import json

import pytest

pytestmark = pytest.mark.slow


def published(shop):
    restaurants = json.loads((shop.release_folder() / "restaurants.json").read_text())["restaurants"]
    return {row["restaurant_id"]: row.get("features") for row in restaurants}


def test_declared_columns_reach_the_release(shop):
    shop.settings += '[features.discount]\n[features.price]\n[tables.restaurants.columns]\ndiscount = "Offer"\n'
    shop.restaurant("Puri-0")["Offer"] = "0.25"
    shop.restaurant("Puri-1")["Offer"] = "-1"
    shop.restaurant("Puri-2")["Offer"] = "soon"
    assert "discount is not a number" in shop.check().out
    shop.publish()
    features = published(shop)
    assert features["Puri-0"] == {"discount": 0.25, "price": 150}
    assert features["Puri-1"] == {"discount": -1, "price": 160}
    assert features["Puri-2"] == {"price": 170}


def test_a_feature_with_no_numeric_column_is_refused(shop):
    shop.settings += "[features.discount]\n[features.name]\n"
    result = shop.run()
    assert result.code == 2
    assert "[features.discount] needs a numeric column" in result.err
    assert "[features.name] needs a numeric column" in result.err
