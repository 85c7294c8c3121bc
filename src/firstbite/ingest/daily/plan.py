"""Names each day by a hash of all that its tables depend on, and batches the days that have to be summed up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from importlib.resources import files
from typing import Any

from firstbite.config import Settings
from firstbite.engines import Engine, checksum
from firstbite.ingest.cache import digest

_REPEATS = timedelta(hours=24)  # As in sql/daily/repeated_impressions.sql.
_CLOCK_CHANGE = timedelta(hours=2)
_FURTHEST_ZONE = timedelta(hours=14)


@dataclass(frozen=True)
class Span:
    """A run of local days, and how far around them a card can bear on their tables."""

    first: date
    last: date
    window: timedelta  # For attribution.

    @property
    def read_from(self) -> datetime:
        return datetime.combine(self.first, time()) - self.window - _CLOCK_CHANGE

    @property
    def read_until(self) -> datetime:
        return datetime.combine(self.last + timedelta(1), time()) + self.window + _CLOCK_CHANGE

    @property
    def written(self) -> tuple[date, date]:
        """The first and last date on the row of such a card or of one that it repeats. It may be written in UTC."""
        return (self.read_from - _REPEATS - _FURTHEST_ZONE).date(), (self.read_until + _FURTHEST_ZONE).date()


class Plan:
    """Reads `piece_days`, and the clean tables other than impressions."""

    def __init__(self, engine: Engine, settings: Settings, day: date) -> None:
        self._window = timedelta(minutes=settings.input.attribution_minutes)
        self._pieces: dict[date, set[str]] = defaultdict(set)
        self.rows: Counter[date] = Counter()
        facts: dict[date, list[str]] = defaultdict(list)
        for row in _cards(engine):
            self._pieces[row["day"]].add(row["piece"])
            self.rows[row["day"]] += row["n"]
            facts[row["day"]].append(f"{row['piece']} {row['checksum']}")
        for row in _outcomes(engine):
            facts[row["day"]].append(row["checksum"])

        first, last = Span(day, day, self._window).written
        reach = [timedelta(n) for n in range((first - day).days, (last - day).days + 1)]
        rules = _code(), settings.input, settings.meals, settings.popularity.daily_view_cap
        self.keys: dict[date, str] = {}
        for own in sorted({written - step for written in self.rows for step in reach}):
            # A day near the run's own may have rows that are left out, or views whose window is still open.
            age = min(max(day - own, timedelta(-1)), reach[-1])
            near = [sorted(facts.get(own + step, ())) for step in reach]
            self.keys[own] = digest(ascii((rules, own, age, near)).encode())

    def spans(self, done: Collection[date], most_rows: int) -> Iterator[Span]:
        """Runs of the days that are not `done`."""
        run: list[date] = []
        rows = 0
        for day in self.keys:
            if run and (day in done or rows + self.rows[day] > most_rows):
                yield Span(run[0], run[-1], self._window)
                run, rows = [], 0
            if day not in done:
                run.append(day)
                rows += self.rows[day]
        if run:
            yield Span(run[0], run[-1], self._window)

    def pieces(self, span: Span) -> set[str]:
        first, last = span.written
        return {piece for day, pieces in self._pieces.items() if first <= day <= last for piece in pieces}


def _cards(engine: Engine) -> list[dict[str, Any]]:
    """Of the restaurants and users, a day rests only on those that its own rows look up. So a new one costs nothing."""
    looked_up = "p.restaurant_id, r.city, r.timezone, r.established_day, p.user_id, u.city, u.area"
    return engine.rows(f"""
        SELECT p.piece, p.day, sum(p.n)::BIGINT AS n, {checksum(looked_up)}
        FROM piece_days AS p
        LEFT JOIN restaurant_clocks AS r ON p.restaurant_id = r.restaurant_id
        LEFT JOIN users AS u ON p.user_id = u.user_id AND u.area IS NOT NULL
        GROUP BY p.piece, p.day
    """)


def _outcomes(engine: Engine) -> list[dict[str, Any]]:
    ordered = "city, order_id, user_id, restaurant_id, ordered_at, status, request_id"
    return engine.rows(f"""
        SELECT day, {checksum(ordered)} FROM orders GROUP BY day
        UNION ALL
        SELECT day, {checksum("user_id, restaurant_id, acted_at")} FROM actions WHERE kind = 'open' GROUP BY day
    """)


def _code() -> list[str]:
    folders = files("firstbite.sql") / "daily", files("firstbite.ingest.daily")
    return sorted(digest(one.read_bytes()) for folder in folders for one in folder.iterdir() if one.is_file())
