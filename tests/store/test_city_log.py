"""A city's log through changes of spelling, and damage."""

import json
import shutil
import unicodedata
from datetime import timedelta

import pytest

from firstbite.errors import StoreError
from firstbite.store.city_log import CityLog, published_cities
from firstbite.store.folder import Folder
from firstbite.store.formats import FileRef, ReleaseRef
from firstbite.store.model_log import Attempt, ModelLog
from shop import DAY, cli

pytestmark = pytest.mark.slow


def publish(store, city, *days):
    log = CityLog(Folder(store), city)
    for day in (DAY + timedelta(n) for n in days):
        log.publish(ReleaseRef(release_id=str(day), date=day, manifest=FileRef.of("public/m.json", b"")), {}, 9)
    return log


def state(entry):
    return (entry.live.date - DAY).days, entry.held, entry.blocked


def newest_file(store, city="Puri"):
    return max((store / "public/log" / city).iterdir(), key=lambda path: int(path.stem))


@pytest.mark.parametrize(
    ("old", "new"),
    [("Puri", "PURI"), ("São Luís", unicodedata.normalize("NFD", "são  luís")), ("Diyarbak\u0131r", "DİYARBAKIR")],
)
def test_another_spelling_keeps_the_log_with_its_blocks_and_hold(tmp_path, old, new):
    log = publish(tmp_path, old, 0, 1)
    log.block("r1")
    log.rollback()
    assert state(publish(tmp_path, new, 2).current()) == (0, True, ["r1"])
    assert published_cities(Folder(tmp_path)) == [old]


def test_a_night_under_another_spelling_serves_and_reports_one_city(live):
    live.command("block", "--restaurant", "Puri-0")
    client = live.client()
    live["cities"][0]["city"] = "PURI"
    live.publish()
    assert list(json.loads(cli("status", "--store", live.store, "--json").out)["cities"]) == ["PURI"]
    assert (len(live.feed(client=client)), len(live.feed(city="PURI"))) == (11, 11)
    assert client.release("puri").manifest.city.name == "PURI"


@pytest.mark.parametrize("second", ["PURI", "puri"])
def test_two_logs_of_one_city_become_one_state_that_readers_of_either_see(tmp_path, second):
    log = publish(tmp_path, "Puri", 0, 1)
    log.block("r1")
    log.rollback()
    publish(tmp_path / "apart", second, 2).block("r2")
    shutil.move(tmp_path / "apart/public/log" / second, tmp_path / "public/log")
    log = CityLog.find(Folder(tmp_path), "Puri")
    assert (len(published_cities(Folder(tmp_path))), len(log.current().releases)) == (1, 3)
    assert state(log.current()) == (0, True, ["r1", "r2"])

    log.unblock("r1")
    log.resume()
    assert state(log.current()) == (2, False, ["r2"])
    for name in ("Puri", second):
        stored = json.loads(newest_file(tmp_path, name).read_text())
        assert (stored["blocked"], stored["held"]) == (["r2"], False)


@pytest.mark.parametrize("change", ["publish", "block", "rollback"])
def test_an_entry_cut_anywhere_keeps_all_that_came_before_and_what_it_still_says(tmp_path, change):
    log = publish(tmp_path, "Puri", 0, 1)
    before = state(log.block("r1"))
    {"publish": lambda: publish(tmp_path, "Puri", 2), "block": lambda: log.block("r2"), "rollback": log.rollback}[
        change
    ]()
    after, whole = state(log.current()), (path := newest_file(tmp_path)).read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size] + bytes(size % 2))
        entry = log.current()
        assert state(entry) in ([after] if b'"closures"' in whole[:size] else [before, after]), size
        assert entry.live in entry.releases


@pytest.mark.parametrize("command", ["repair", "resume", "run"])
def test_a_cut_off_entry_fails_the_probe_until_a_command_mends_it(live, command):
    live.command("block", "--restaurant", "Puri-0")
    path = newest_file(live.store)
    path.write_bytes(path.read_bytes()[:-300])
    assert ("firstbite repair" in live.status()["alarms"][0], len(live.feed())) == (True, 11)
    assert cli("prune", "--store", live.store, "--grace-hours", 0).code == 3

    mend = {"repair": lambda: cli("repair", "--store", live.store), "run": live.run}
    assert mend.get(command, lambda: live.command(command))().code == 0
    assert (live.status()["problems"], json.loads(newest_file(live.store).read_text())["blocked"]) == ([], ["Puri-0"])


def test_a_log_with_no_whole_entry_starts_again_and_a_newer_format_is_left_alone(tmp_path):
    log = publish(tmp_path, "Puri", 0)
    newest_file(tmp_path).write_text("")
    with pytest.raises(StoreError, match="run the last date again"):
        log.current()
    assert state(publish(tmp_path, "Puri", 1).current()) == (1, False, [])
    newest_file(tmp_path).write_text('{"format": 2}')
    with pytest.raises(StoreError, match="newer firstbite"):
        log.block("r1")


def test_the_model_log_goes_on_after_a_cut_off_entry(tmp_path):
    log = ModelLog(Folder(tmp_path))
    attempts = [Attempt(trained_through=DAY + timedelta(n), recipe="", model=None, comparisons=[]) for n in range(2)]
    log.record(attempts[0])
    (tmp_path / log.path(2)).write_text('{"format":1,"att')
    log.record(attempts[1])
    assert log.attempts() == attempts
