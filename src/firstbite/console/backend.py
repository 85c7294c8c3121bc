"""Everything that the pages read, kept in memory until its files change, so that a page opens at once."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from firstbite.client import Client
from firstbite.client.release import Release
from firstbite.config import Settings
from firstbite.console.inputs import Inputs
from firstbite.console.jobs import Job, job_paths, read_job
from firstbite.console.memo import Memo
from firstbite.console.restaurants import Directory, Trade
from firstbite.console.sheets import Sheet
from firstbite.console.starters import Pick, RowChecker, city_rows
from firstbite.errors import FirstbiteError, StoreError
from firstbite.ingest.tables import CITIES, RESTAURANTS, STARTER_LISTS, Table
from firstbite.store import reports, runs
from firstbite.store.city_log import CityLog, newest_first, published_cities
from firstbite.store.diff import diff_releases
from firstbite.store.files import Files, city_key, folder_name
from firstbite.store.formats import City, LogEntry, ReleaseRef, Restaurant
from firstbite.store.status import MAX_MODEL_DAYS, MAX_RELEASE_HOURS, Probe, store_status

logger = logging.getLogger("firstbite")
_STATUS_SECONDS = 300
_WARM_SECONDS = 3
_WARM_RELEASES = 7


class Backend:
    """`command_options` go to the command of every job."""

    def __init__(
        self, open_input: Callable[[], tuple[Files, Settings]], store: Files, command_options: Sequence[str] = ()
    ) -> None:
        self._open_input, self.store, self.command_options = open_input, store, command_options
        self.client = Client(store.root, personal=False)  # The console never shows a real customer.
        self._memo = Memo()

    def inputs(self) -> Inputs:
        return Inputs(*self._open_input())

    def sheet(self, table: Table) -> Sheet:
        inputs = self.inputs()
        return self._memo.get(("sheet", table.name), inputs.version(table), lambda: Sheet(inputs, table))

    def calendar(self) -> dict[str, City]:
        """Returns the cities whose rows are sound."""
        sheet = self.sheet(CITIES)
        kept = [row.checked for row in sheet.rows if row.checked.get("row_status") == "kept"]
        return {
            row["city"]: city_on(sheet.inputs.settings, row["city"], row["timezone"], row["launch_date"])
            for row in kept
        }

    def city_names(self) -> list[str]:
        """Returns each city that is in the calendar or has been published."""
        written = [row.cells["city"] for row in self.sheet(CITIES).rows if row.cells["city"]]
        names = {city_key(name): name for name in (*published_cities(self.store), *written, *self.calendar())}
        return sorted(names.values(), key=city_key)

    def entry(self, city: str) -> LogEntry | None:
        return CityLog(self.store, city).newest()

    def release(self, city: str) -> Release | None:
        """Returns None if the city has no release that can be loaded. Its status says why."""
        with suppress(StoreError):
            return self.client.release(city) if self.entry(city) else None
        return None

    def statuses(self) -> dict[str, dict[str, Any]]:
        """Returns what `firstbite status` says, by `city_key`."""
        logs = [CityLog(self.store, city).read().number for city in published_cities(self.store)]
        newest_runs = [self.store.walk(f"{runs.FOLDER}/{run}/run.json") for run in self.store.names(runs.FOLDER)[-3:]]
        probe = Probe(datetime.now(UTC), MAX_RELEASE_HOURS, MAX_MODEL_DAYS)
        version = logs, newest_runs, time.time() // _STATUS_SECONDS
        statuses = self._memo.get("status", version, lambda: store_status(self.store, probe))
        return {city_key(city): status for city, status in statuses.items()}

    def today(self, city: City | None) -> date:
        """Returns the city's date, or the day that the store serves where its data is ahead of the clock."""
        served = [
            date.fromisoformat(status["date"]) + timedelta(1) for status in self.statuses().values() if status["date"]
        ]
        now = datetime.now(ZoneInfo(city.timezone if city else "UTC")).date()
        return latest if (latest := max(served, default=now)) > now + timedelta(1) else now

    def listed(self, city: str) -> list[Restaurant] | FirstbiteError:
        """Returns the city's restaurants in the input, or why they cannot be read."""
        inputs = self.inputs()

        def read() -> dict[str, list[Restaurant]] | FirstbiteError:
            try:
                return inputs.restaurants() if inputs.is_query(RESTAURANTS) or inputs.files(RESTAURANTS) else {}
            except FirstbiteError as error:
                return error

        by_city = self._memo.get("restaurants", inputs.version(RESTAURANTS), read)
        return by_city if isinstance(by_city, FirstbiteError) else by_city.get(city, [])

    def directory(self, city: str) -> Directory:
        listed, release = self.listed(city), self.release(city)
        both = (listed if isinstance(listed, list) else [], release.market.catalogue.restaurants if release else [])
        return self._memo.get(("directory", city), both, lambda: Directory(*both))

    def checker(self, city: str) -> RowChecker | None:
        """Returns None until the city has a sound row in the calendar, and restaurants."""
        plan, listed, release = self.calendar().get(city), self.listed(city), self.release(city)
        if not plan or not listed or isinstance(listed, FirstbiteError):
            return None
        facts = plan, listed, release.market.area_names if release else []
        return self._memo.get(("checker", city), facts, lambda: RowChecker(*facts))

    def picks(self, city: str) -> list[Pick]:
        checker, sheet = self.checker(city), self.sheet(STARTER_LISTS)
        if not checker:
            return []
        rows = partial(city_rows, sheet, city, list(self.calendar()))
        return self._memo.get(("picks", city), (checker, sheet), lambda: [checker.pick(row) for row in rows()])

    def report_days(self, city: str, suffix: str = "html") -> list[date]:
        """Returns the newest first."""
        days = []
        for name in self.store.names(f"{reports.FOLDER}/{folder_name(city)}"):
            if name.partition(".")[2] == suffix:
                with suppress(ValueError):
                    days.append(date.fromisoformat(name.partition(".")[0]))
        return days[::-1]

    def trade(self, city: str) -> Trade | None:
        if not (days := self.report_days(city, "restaurants.parquet")):
            return None
        path = reports.report_path(city, days[0], "restaurants.parquet")
        trade = self._memo.get(("trade", city), self.store.walk(path), lambda: Trade(self.store.read(path), days[0]))
        return None if trade.is_empty else trade

    def changes(self, old: ReleaseRef, new: ReleaseRef) -> dict[str, Any]:
        return self._memo.get(
            ("diff", old.release_id, new.release_id), None, lambda: diff_releases(self.store, old, new)
        )

    def jobs(self, city: str) -> list[Job]:
        """Returns the newest first."""
        stamps, jobs = (
            self.store.walk(paths[0].rpartition("/")[0]) if (paths := job_paths(self.store, city)) else {},
            [],
        )
        for path in paths:
            with suppress(StoreError):
                jobs.append(self._memo.get(path, stamps.get(path), partial(read_job, self.store, path)))
        return jobs

    def warm(self) -> None:
        """Reads whatever has changed. What cannot be read is left for its page to explain."""
        with suppress(FirstbiteError):
            self.statuses()
            for city in self.city_names():
                with suppress(FirstbiteError):
                    self.picks(city)
                    self.directory(city)
                    self.trade(city)
                    entry = self.entry(city)
                    for old, new in successions(entry)[:_WARM_RELEASES] if entry else ():
                        if old:
                            self.changes(old, new)

    def keep_warm(self) -> None:
        while True:
            time.sleep(_WARM_SECONDS + 5 * self.store.poll_seconds)
            try:
                self.warm()
            except Exception:
                logger.exception("The console could not read ahead.")


def successions(entry: LogEntry) -> list[tuple[ReleaseRef | None, ReleaseRef]]:
    """Pairs each release, newest first, with the one before it that was not rolled back."""
    kept = newest_first(entry.releases)
    return [(next((old for old in kept[at + 1 :] if not old.rolled_back), None), new) for at, new in enumerate(kept)]


def city_on(settings: Settings, name: str, timezone: str, launch_date: date) -> City:
    return City(
        name=name,
        timezone=timezone,
        launch_date=launch_date,
        meals=settings.meals,
        exploration=settings.exploration_in(name),
    )
