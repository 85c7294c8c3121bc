"""`status` as a probe."""

import json
import shutil
from datetime import UTC, date, datetime, timedelta

import pytest

import shop as shops
from shop import Shop, cli

pytestmark = pytest.mark.slow


def test_it_fails_when_a_release_or_a_model_is_too_old(tmp_path, monkeypatch):
    yesterday = datetime.now(UTC).date() - timedelta(1)
    monkeypatch.setattr(shops, "DAY", yesterday)
    shop = Shop(tmp_path, days=45)
    shop.settings = "[training]\nevery_days = 99\nmax_examples = 1000"
    shop.publish(day=yesterday - timedelta(23))
    old = cli("status", "--store", shop.store, "--json")
    assert (old.code, "The release's day ended" in old.err) == (3, True)
    assert len(json.loads(old.out)["cities"]["Puri"]["alarms"]) == 2

    shop.publish(day=yesterday)
    old_model = cli("status", "--store", shop.store)
    assert (old_model.code, "The model's last day" in old_model.out, "ended" in old_model.out) == (3, True, False)
    assert cli("status", "--store", shop.store, "--max-model-days", 30).code == 0


def test_it_fails_on_a_damaged_release_and_on_none(live, tmp_path):
    (live.release_folder() / "lists.json").write_text("{}")
    result = cli("status", "--store", live.store, "--max-release-hours", 1e9)
    assert (result.code, "checksum" in result.err) == (3, True)
    assert cli("status", "--store", tmp_path / "nothing").code == 4


def test_it_fails_from_the_launch_day_of_a_city_that_never_published(live):
    def probe():
        return cli("status", "--store", live.store, "--json", "--max-release-hours", 1e9)

    live.add_city("Cuttack", date(2200, 1, 1))
    live.publish("--city", "Puri")
    assert probe().json()["unpublished"] == {"Cuttack": []}

    live["cities"][1]["launch_date"] = shops.DAY + timedelta(1)
    live["cities"].append({"city": "Konark", "timezone": "Nowhere", "launch_date": "soon"})
    live.publish("--city", "Puri")
    shutil.rmtree(live.store / "private")  # A probe may have no access to it.
    result = probe()
    assert (result.code, "Cuttack: It launched on 2027-03-21" in result.err) == (3, True)
    assert [len(problems) for problems in json.loads(result.out)["unpublished"].values()] == [1, 1]
