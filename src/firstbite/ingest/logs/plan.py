"""Gives each day of a log the version of all that it depends on, and batches the days that have to be cleaned."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cache
from importlib.resources import files

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.ingest.logs.cleaning import Log, RawSplit
from firstbite.store.lake.parts import digest


class Plan:
    """Reads `log_index`. `looked_up` has each day's checksums from the logs that this one looks up."""

    def __init__(
        self, engine: Engine, log: Log, settings: Settings, last: date, looked_up: Mapping[date, Sequence[str]]
    ) -> None:
        engine.build("plan/day_inputs", "plan/linked_days")
        inputs = {row["day"]: row for row in engine.rows("SELECT * FROM day_inputs")}
        self._rows = {day: row["n"] for day, row in inputs.items()}
        self._linked = sorted(row["day"] for row in engine.rows("SELECT day FROM linked_days"))
        self._around = log.days_around(timedelta(minutes=settings.input.attribution_minutes))
        self._file_splits: dict[date, set[str]] = defaultdict(set)
        for row in engine.rows("SELECT DISTINCT day, file_split FROM log_index WHERE kind = 'restaurant'"):
            self._file_splits[row["day"]].add(row["file_split"])

        def state(day: date) -> object:
            # Until its rows' last update has passed and their windows have closed, a day changes with the run's date.
            settled = max(day + self._around[-1], inputs.get(day, {}).get("last_update") or day)
            near = [(inputs.get(day + step, {}).get("checksum"), looked_up.get(day + step)) for step in self._around]
            return day, min(max(last, day - timedelta(1)), settled), near

        rules = (
            *(
                log.name,
                _code(),
                settings.input.attribution_minutes,
                settings.meals,
                settings.popularity.daily_view_cap,
            ),
            # A search takes the time zone of its user's city, or of the only one.
            engine.rows("SELECT city, timezone FROM cities ORDER BY city") if log.name == "actions" else None,
        )
        together = digest(ascii([state(day) for day in self._linked]).encode())
        self.versions = {
            day: digest(ascii((rules, day, together if day in self._linked else state(day))).encode())
            for day in sorted({day - step for day in inputs for step in self._around})
            if day in inputs or looked_up.get(day) or log.name == "actions"
        }

    def batches(self, done: Collection[date], most_rows: int) -> Iterator[list[date]]:
        """Yields the days that are not `done`: those that share order ids at once, and the others in runs."""
        if not set(self._linked) <= set(done):
            yield self._linked
        batch: list[date] = []
        for day in sorted(self.versions.keys() - {*done, *self._linked}):
            if batch and (self.rows([*batch, day]) > most_rows or day - batch[-1] > timedelta(len(self._around) + 7)):
                yield batch
                batch = []
            batch.append(day)
        if batch:
            yield batch

    def rows(self, days: Collection[date]) -> int:
        return sum(self._rows.get(day, 0) for day in days)

    def file_splits(self, days: Collection[date], among: Sequence[RawSplit]) -> tuple[RawSplit, ...]:
        keys = {key for day in days for step in self._around for key in self._file_splits.get(day + step, ())}
        return tuple(file_split for file_split in among if file_split.key in keys)


@cache
def _code() -> str:
    folders = files("firstbite.sql") / "clean", files("firstbite.sql") / "daily", files("firstbite.ingest.logs")
    return digest(
        b"".join(sorted(file.read_bytes() for folder in folders for file in folder.iterdir() if file.is_file()))
    )
