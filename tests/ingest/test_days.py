"""A night cleans only the days of the logs that changed, and gets what a clean rebuild would."""

import random
import time
from datetime import datetime, timedelta
from unittest.mock import patch

import pandas as pd
import pytest

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import LostPartError
from firstbite.ingest.load import load_input
from firstbite.ingest.logs.cleaning import LOGS
from firstbite.store.folder import Folder
from firstbite.store.forgotten import forgotten
from firstbite.store.lake.ledger import Ledger
from firstbite.store.lake.vacuum import dead_files
from shop import DAY, Shop, cli

pytestmark = pytest.mark.slow

DAYS = 12
TABLES = [name for log in LOGS for name in (log.name, *log.facts) if name != "unmarked_hours"]


class Log:
    """A file a day, with copies, strays and orders that reach across midnight, in two far-apart time zones."""

    def __init__(self, folder, seed=0):
        self.shop, self.dice, self.files = Shop(folder, ("Puri", "Apia"), days=0), random.Random(seed), {}
        self.shop["cities"][1]["timezone"] = "Pacific/Kiritimati" if seed % 2 else "America/Anchorage"
        self.shop["users"] = [{"user_id": f"u{n}", "city": "Puri", "area": "North"} for n in range(3)]
        self.settings = {"input": {"attribution_minutes": (60, 900, 2000)[seed % 3], "timezone": "UTC"}}
        self.settings["popularity"] = {"daily_view_cap": 3}
        self.day = DAY
        for back in range(DAYS):
            self.write_file(DAY - timedelta(back))

    def write_file(self, day):
        dice, rows = self.dice, []
        for n in range(12):
            at = datetime(day.year, day.month, day.day) + timedelta(minutes=dice.randrange(1440))
            card = {"request_id": f"q{day}-{n // 2}", "restaurant_id": f"{dice.choice(['Puri', 'Apia'])}-{n % 2}"}
            card |= {"position": 1 + n % 2, "user_id": f"u{dice.randrange(4)}", "area": dice.choice([None, "South"])}
            rows.append(card | {"shown_at": at})
            later, who = at + timedelta(minutes=dice.choice([5, 800, 1400, 1900])), card["user_id"]
            match dice.randrange(6):
                case 0:
                    rows.append(card | {"shown_at": later})
                case 1 | 2:
                    self.shop.order(
                        card["restaurant_id"], later, who, request_id=dice.choice([None, card["request_id"]])
                    )
                case 3:
                    tap = {"user_id": who, "acted_at": later, "kind": "open", "restaurant_id": card["restaurant_id"]}
                    self.shop["actions"].append(tap)
        rows += [rows[0] | {"shown_at": "soon"}, rows[1] | {"restaurant_id": "Puri-late"}]
        (self.shop.input / "impressions").mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows).to_csv(self.shop.input / f"impressions/{day}.csv", index=False)

    def some_day(self):
        return DAY - timedelta(self.dice.randrange(DAYS))

    def load(self, *, cached):
        settings, store = Settings.model_validate(self.settings), Folder(self.shop.store)
        with DuckEngine(self.day, settings) as engine:
            engine.rows_at_once = 60
            counts, _ = load_input(
                engine, Folder(self.shop.write().input), settings, self.day, store=store if cached else None
            )
            cards = counts["impressions"]
            assert cards.rows_in == cards.kept + cards.duplicates + cards.set_aside
            columns = {name: ", ".join(sorted(engine.schema(name).names)) for name in TABLES}
            return counts, {
                name: engine.rows(f"SELECT {own} FROM {name} ORDER BY ALL") for name, own in columns.items()
            }

    def days(self, log="impressions"):
        return Ledger.read(Folder(self.shop.store), log).days

    def days_cleaned(self):
        before = {log.name: set(self.days(log.name)) for log in LOGS}
        self.load(cached=True)
        return max(len(self.days(name).keys() - versions) for name, versions in before.items())


CHANGES = [
    lambda log: log.write_file(log.some_day()),
    lambda log: (log.shop.input / f"impressions/{log.some_day()}.csv").unlink(missing_ok=True),
    lambda log: [order.update(status="cancelled") for order in log.dice.sample(log.shop["orders"], 3)],
    lambda log: log.shop["actions"].pop(log.dice.randrange(len(log.shop["actions"]))),
    lambda log: log.shop["orders"].append(
        log.shop["orders"][0] | {"ordered_at": f"{log.some_day()} 12:00", "updated_at": f"{DAY} 01:00"}
    ),
    lambda log: log.shop["orders"].append(
        log.shop["orders"][1] | {"status": "cancelled", "updated_at": f"{DAY - timedelta(2)} 12:00"}
    ),
    lambda log: log.shop["actions"].append(
        {"user_id": "u3", "acted_at": f"{log.some_day()} 23:00", "kind": "search", "text": "tea"}
    ),
    lambda log: log.shop["identities"].append(
        {"anonymous_id": "u2", "user_id": "u1", "linked_at": f"{DAY - timedelta(2)} 12:00"}
    ),
    lambda log: log.shop["users"][0].update(area="Beach"),
    lambda log: log.shop["users"].append({"user_id": "u3", "city": "Puri", "area": "Hill"}),
    lambda log: log.shop["restaurants"].append({"restaurant_id": "Puri-late", "city": "Puri"}),
    lambda log: log.shop.restaurant("Puri-0").update(listed_at=DAY - timedelta(35)),
    lambda log: log.shop["cities"][0].update(timezone="Asia/Tokyo"),
    lambda log: log.settings["popularity"].update(daily_view_cap=2),
    lambda log: setattr(log, "day", log.day - timedelta(4)),
    lambda log: setattr(log, "day", log.day + timedelta(1)),
]


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.system) for seed in (0, *range(2, 12)))])
def test_after_any_change_the_kept_days_equal_the_whole_log_cleaned_at_once(tmp_path, seed):
    log = Log(tmp_path, seed)
    assert all(log.load(cached=True)[1].values())
    for number, change in log.dice.sample(list(enumerate(CHANGES)), len(CHANGES)):
        change(log)
        assert log.load(cached=True) == log.load(cached=False), number


def test_a_night_cleans_the_days_around_its_new_file_whoever_else_has_joined(tmp_path):
    log = Log(tmp_path, seed=6)
    assert log.days_cleaned() >= DAYS
    assert log.days_cleaned() == 0
    log.shop["restaurants"].append({"restaurant_id": "Puri-new", "city": "Puri"})
    log.shop["users"].append({"user_id": "new", "city": "Puri", "area": "North"})
    assert log.days_cleaned() == 0
    log.day += timedelta(1)
    log.write_file(log.day)
    assert 1 < log.days_cleaned() <= 6


def test_a_backfill_keeps_what_the_last_night_used_and_the_rest_is_vacuumed(tmp_path):
    log = Log(tmp_path)
    with patch("time.time", return_value=time.time() - 3 * 24 * 3600):
        log.load(cached=True)
    log.load(cached=True)
    with patch.object(log, "day", DAY - timedelta(8)):
        log.load(cached=True)
    for path in dead_files(store := Folder(log.shop.store), 0):
        store.delete(path)
    assert log.days_cleaned() == 0
    with patch("time.time", return_value=time.time() + 3 * 24 * 3600):
        log.load(cached=True)
    assert dead_files(store, 0)
    assert not dead_files(store, 1)


def test_a_night_opens_no_old_file_and_forget_makes_it_clean_no_day_again(tmp_path):
    log = Log(tmp_path, seed=6)
    log.shop.view("Puri-0", f"{DAY - timedelta(5)} 12:00", "leaving")
    log.shop.order("Puri-0", f"{DAY - timedelta(5)} 12:10", "leaving")
    assert "leaving" in str(log.load(cached=True))
    assert cli("forget", "--store", log.shop.store, "--user", "leaving").code == 0
    before, settings, store = log.days(), Settings.model_validate(log.settings), Folder(log.shop.store)
    with DuckEngine(DAY, settings) as engine, patch.object(source := Folder(log.shop.input), "open", wraps=source.open):
        load_input(engine, source, settings, DAY, store=store, forgotten=forgotten(store))
        assert [call for call in source.open.mock_calls if "orders" in str(call) or "impressions" in str(call)] == []
        assert "leaving" not in str([engine.rows(f"SELECT * FROM {name}") for name in TABLES])
    assert log.days() == before


def test_a_damaged_day_is_cleaned_again(tmp_path):
    log = Log(tmp_path)
    whole = log.load(cached=True)
    (log.shop.store / "private/lake/_ledger/orders.json").write_text("{")
    days = [day for day in log.days().values() if len(day.parts) > 4]
    for number, path in enumerate(log.shop.store / part.path for part in days[0].parts):
        path.unlink() if number % 2 else path.write_bytes(b"")
    assert log.load(cached=True) == whole

    # A part that is spoilt but of the right size shows only when it is read. The retry mends it.
    path = log.shop.store / days[5].parts[0].path
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(LostPartError, match="Run it again"):
        log.load(cached=True)
    assert log.load(cached=True) == whole


def test_a_card_counts_again_only_after_a_day(shop):
    for hours in (0, 1, 24, 49):
        shop.view("Puri-0", datetime(2027, 3, 17, 23, 30) + timedelta(hours=hours), "u", request="q")
    shop.publish()
    assert sorted(row["local_at"].day for row in shop.stored("impressions")) == [17, 20]
