import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import jsonschema
import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from firstbite.cli.inputs import open_input
from firstbite.errors import UsageError
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.graph import JOBS
from firstbite.pipeline.outputs import Reports, StagedReleases
from firstbite.pipeline.run import Run
from firstbite.store.city_log import CityLog
from firstbite.store.folder import Folder
from firstbite.store.formats import FileRef, ReleaseRef
from firstbite.store.prune import prune
from firstbite.store.reports import report_path
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

EVE, NEXT = DAY - timedelta(1), DAY + timedelta(1)


def release(day, version=0):
    return ReleaseRef(release_id=f"{day}-{version}", date=day, manifest=FileRef.of("public/manifest.json", b""))


def test_status(live):
    status = live.status()
    assert (status["date"], status["exploration_share"], status["held"], status["problems"]) == (
        str(DAY),
        0.05,
        False,
        [],
    )
    assert status["release_id"] in cli("status", "--store", live.store).out


def test_a_rollback_holds_through_a_retry_and_the_next_night(live):
    assert live.command("rollback").code == 0
    live.publish()
    live.add_day("Puri", NEXT, 60)
    assert "held" in live.publish(day=NEXT).out
    assert (live.status()["date"], live.status()["held"]) == (str(EVE), True)
    live.command("resume")
    assert (live.status()["date"], live.status()["held"]) == (str(NEXT), False)


def test_resume_does_not_bring_back_the_release_that_was_rolled_back(live):
    live.command("rollback")
    assert live.command("rollback").code == 2
    live.command("resume")
    assert live.status()["date"] == str(EVE)
    live.publish()
    assert live.status()["date"] == str(DAY)


def test_an_earlier_date_never_replaces_a_later_one(live):
    before, earlier = live.status()["release_id"], DAY - timedelta(4)
    assert "stays live" in live.publish(day=earlier).out
    assert live.status()["release_id"] == before
    assert (
        live.client(date=earlier)
        .feed({"request_id": "q", "city": "Puri", "at": f"{DAY}T12:00"})["release_id"]
        .startswith(str(earlier))
    )


def test_a_block_outlives_new_releases_and_rollbacks(live):
    live.command("block", "--restaurant", "Puri-0")
    live.order("Puri-0", f"{DAY} 12:00", "one more")
    live.publish()
    live.command("rollback")
    assert "Puri-0" not in live.feed()
    live.command("unblock", "--restaurant", "Puri-0")
    assert "Puri-0" in live.feed()


def test_a_block_takes_a_name_unless_several_restaurants_have_it(shop):
    shop.restaurant("Puri-4")["name"] = shop.restaurant("Puri-5")["name"] = "The Chain"
    shop.publish()
    assert shop.command("block", "--restaurant", "biryani house 0").out == "Puri: Puri-0 is blocked\n"
    result = shop.command("block", "--restaurant", "The Chain")
    assert (result.code, "Puri-4 in North and Puri-5 in South" in result.err) == (2, True)
    assert shop.status()["blocked_restaurants"] == ["Puri-0"]
    shop.command("unblock", "--restaurant", "Biryani House 0")
    assert shop.status()["blocked_restaurants"] == []


def test_a_held_city_still_loses_closed_and_delisted_restaurants(live):
    live.command("rollback")
    live.restaurant("Puri-8")["closed_at"] = f"{DAY} 18:00"
    live["restaurants"].remove(live.restaurant("Puri-10"))
    live["orders"] = [row for row in live["orders"] if row["restaurant_id"] != "Puri-10"]
    live.publish()
    assert len(live.feed()) == 10
    assert not {"Puri-8", "Puri-10"} & set(live.feed())


def test_diff(live):
    live["restaurants"].append(live.restaurant("Puri-0") | {"restaurant_id": "new"})
    live.restaurant("Puri-1")["price"] = 151
    live.publish()
    found = live.command("diff", EVE, "--json").json()
    assert (found["restaurants_added"], found["restaurants_edited"]) == (["new"], ["Puri-1"])
    assert found["changes"]["restaurants"] == {"from": 12, "to": 13}
    assert any("new" in one["entered"] for one in found["lists_changed"])
    assert "1 restaurants added: new" in live.command("diff").out


def test_pruning_spares_what_is_referenced_or_fresh(live):
    orphan = live.store / "public/releases/Puri/2027-01-01-orphan"
    shutil.copytree(live.release_folder(), orphan)
    live.command("rollback")
    assert cli("prune", "--store", live.store).out == "0 deleted\n"
    assert cli("prune", "--store", live.store, "--grace-hours", 0).out.split("\n")[-2] == "1 deleted"
    assert not orphan.exists()
    assert live.feed()
    assert live.feed(client=live.client(date=DAY))


def test_old_releases_leave_the_log(tmp_path):
    log = CityLog(Folder(tmp_path), "Puri")
    for n in range(20):
        entry = log.publish(release(DAY + timedelta(n)), {}, keep=10)
    assert [one.date for one in entry.releases] == [DAY + timedelta(n) for n in range(10, 20)]


def test_a_service_needs_only_json_and_parquet(live):
    entry = json.loads((live.store / "public/log/Puri/2.json").read_text())
    manifest = json.loads((live.store / entry["live"]["manifest"]["path"]).read_text())
    documents = {"log-entry": entry, "manifest": manifest}
    documents |= {
        n: json.loads((live.store / manifest["files"][f"{n}.json"]["path"]).read_text())
        for n in ("lists", "restaurants")
    }
    documents["buckets"] = json.loads((live.store / manifest["files"]["buckets.json"]["path"]).read_text())
    for name, document in documents.items():
        schema = json.loads((live.store / f"public/schemas/1/{name}.schema.json").read_text())
        jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document | {"format": 2}, schema)
    path = documents["buckets"]["tables"]["user_lists"][0]["path"]
    assert path.startswith("personal/")
    lists = pq.read_table(live.store / path).to_pylist()
    assert {row["user_id"] for row in lists} == {row["user_id"] for row in live["orders"]}
    assert all(len(set(row["restaurant_ids"])) == 12 for row in lists)


@pytest.mark.parametrize("last_job", ["stage", "gate"])
def test_a_file_that_changes_before_the_commit_stops_it(live, last_job):
    before = live.status()["release_id"]
    live.order("Puri-0", f"{DAY} 12:00", "one more")
    with open_context(
        Folder(live.write().input), Folder(live.store), DAY, open_input(live.input, None)[1], RunOptions()
    ) as context:
        (run := Run(context)).get(JOBS[last_job].writes)
        (live.store / run.get(StagedReleases).releases["Puri"].manifest.path).with_name("lists.json").write_text("{}")
        run.get(Reports)
    assert run.context.record.exit_code == 3
    assert live.status()["release_id"] == before
    live.publish()
    assert live.status()["release_id"] != before


def test_running_a_date_again_repairs_its_release(live):
    (live.release_folder() / "lists.json").write_text("{}")
    assert "checksum" in live.status()["problems"][0]
    live.publish()
    assert live.status()["problems"] == []


def test_racing_writers_lose_nothing(tmp_path):
    log = CityLog(Folder(tmp_path), "Puri")
    log.publish(release(DAY), {}, 99)

    def write(n):
        log.publish(release(DAY + timedelta(n)), {}, 99)
        log.block(f"r{n}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(30, 0, -1)))
    entry = log.current()
    assert (entry.live.date, len(entry.releases), len(entry.blocked)) == (DAY + timedelta(30), 31, 30)


def test_a_delete_that_races_another_returns_only_when_all_is_gone(tmp_path):
    (tmp_path / "work").mkdir()
    for n in range(1000):
        (tmp_path / "work" / str(n)).touch()

    def delete(_):
        Folder(tmp_path).delete("work")
        return (tmp_path / "work").exists()

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(delete, range(4)))


def test_pruning_keeps_ninety_whole_reports_and_the_launch_check(tmp_path):
    (tmp_path / "private/reports/Puri").mkdir(parents=True)
    reports = [report_path("Puri", DAY + timedelta(n), suffix) for n in range(91) for suffix in ("csv", "html")]
    for path in (*reports, "private/reports/Puri/launch-check.html"):
        (tmp_path / path).touch()
    assert prune(Folder(tmp_path), grace_hours=0) == reports[:2]


def test_a_citys_name_stays_text(tmp_path):
    name = "../St. John's/{x} 100%"
    shop = Shop(tmp_path, cities=(name,))
    shop.publish()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input", "store"]
    assert len(shop.feed(city=name)) == 12


class LogMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.log = CityLog(Folder(self.folder.name), "Puri")
        self.live, self.held, self.blocked = self.log.publish(release(DAY), {}, 2).live, False, set()

    def teardown(self):
        self.folder.cleanup()

    @rule(days=st.integers(-10, 10), version=st.integers(0, 1))
    def publish(self, days, version):
        new = release(DAY + timedelta(days), version)
        self.log.publish(new, {}, 2)
        self.live = new if not self.held and new.date >= self.live.date else self.live

    @rule()
    def rollback(self):
        try:
            live = self.log.rollback().live
        except UsageError:
            return
        assert live != self.live
        assert live.date <= self.live.date
        self.live, self.held = live, True

    @precondition(lambda self: self.held)
    @rule()
    def resume(self):
        live = self.log.resume().live
        assert live.date >= self.live.date
        self.live, self.held = live, False

    @rule(restaurant=st.sampled_from("abc"))
    def toggle_block(self, restaurant):
        (self.log.unblock if restaurant in self.blocked else self.log.block)(restaurant)
        self.blocked ^= {restaurant}

    @invariant()
    def the_log_agrees(self):
        entry = self.log.current()
        assert (entry.live, entry.held, set(entry.blocked)) == (self.live, self.held, self.blocked)
        assert entry.live in entry.releases
        assert not entry.live.rolled_back


TestLog = LogMachine.TestCase
