"""Runs sql/metrics/ once, and gives the figures that the `metrics` command, the daily report and its CSV all show."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal

from firstbite.engines import Engine
from firstbite.measure.definitions import COUNTS, METRICS, MISSING, RATES, SHELF, USERS
from firstbite.measure.intervals import Sums, interval
from firstbite.measure.trade import ByUsers, Ledger, Trade, mix_weights
from firstbite.store.formats import City

_STEPS = ("firsts", "customers", "signups", "inputs", "orders", "shelves", "visits", "newcomers", "trade")
_EVER = date(1900, 1, 1)
_OLDER_CITIES = 5  # How many a city is compared with. More would cost time, and change little.
_FEWEST_TO_COMPARE = 20  # People, or restaurants.
_MARGIN_DAYS = 7  # Read before the earliest cohort, to tell a log that starts late from a quiet day.

By = Literal["day", "area", "meal"]


@dataclass(frozen=True)
class Figure:
    metric: str
    group: str
    first_day: date
    last_day: date
    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0
    units: int = 0  # The people or restaurants behind the count.
    pending: int = 0
    so_far: int | None = None  # How many of the pending have succeeded already.
    status: Literal["ok", "pending", "missing", "empty"] = "ok"
    note: str = ""

    def withheld(self, note: str) -> Figure:
        return replace(self, value=None, low=None, high=None, so_far=None, status="empty", note=note)


Figures = dict[tuple[str, str], Figure]  # By metric and group.


def compare(figure: Figure, other: Figure | None) -> Literal["higher", "lower", "close"] | None:
    """One is higher or lower only where the two intervals do not even touch."""
    if not other or figure.low is None or figure.high is None or other.low is None or other.high is None:
        return None
    return "higher" if figure.low > other.high else "lower" if figure.high < other.low else "close"


class Measurements:
    """The figures of the `wanted` cities, over the last `days` days since each one's launch, or over all the input."""

    def __init__(
        self, engine: Engine, cities: Mapping[str, City], day: date, days: int | None, wanted: Collection[str]
    ) -> None:
        self.cities, self.day, self._days = cities, day, days
        self._first_day = day - timedelta(days - 1) if days else _EVER
        # A cohort that comes due in the period may have started this long before it.
        lead_days = max([7, *(city.exploration.floor_days for city in cities.values())])
        self._read_from = self._first_day - timedelta(lead_days + _MARGIN_DAYS)
        windows = {(city, self._since(name)) for name in wanted for city in (name, *self.older_cities(name))}
        windows |= {(city, self._since(city)) for city, _ in windows}

        engine.parameters["metrics_from"] = self._read_from
        engine.put("metric_windows", {"city": str, "since": date}, sorted(windows))
        plans = {name: cities[name].exploration for name, _ in sorted(windows)}
        engine.put(
            "metric_plans",
            {"city": str, "first_day": date, "floor_views": int, "floor_days": int},
            [
                (name, max(self._first_day, self._since(name)), plan.floor_views, plan.floor_days)
                for name, plan in plans.items()
            ],
        )
        engine.build(*(f"metrics/metric_{step}" for step in _STEPS))
        engine.build("metrics/metric_tallies", as_view=True)
        engine.build("metrics/metric_sums", "metrics/metric_shelf_sums")

        self._inputs = {row["city"]: row for row in engine.rows("SELECT * FROM metric_inputs")}
        trade = engine.split("metric_trade", "city")
        self.ledgers = {name: Ledger(trade[name].to_pylist()) for name in plans}
        self._sums: dict[tuple[str, date], dict[tuple[str, str], Sums]] = defaultdict(dict)
        for row in (*engine.rows("SELECT * FROM metric_sums"), *engine.rows("SELECT * FROM metric_shelf_sums")):
            window = row["city"], row.get("since") or self._since(row["city"])
            self._sums[window][row["metric"], row["segment"]] = Sums(*(row[name] for name in Sums._fields))

    def city_group(self, name: str) -> str:
        """A city is new until its weekly exploration shares run out."""
        city = self.cities[name]
        return "new" if city.launch_week(self.day) <= len(city.exploration.weekly_shares) else "older"

    def named(self, city_group: str) -> list[str]:
        return [name for name in self.cities if self.city_group(name) == city_group]

    def older_cities(self, name: str) -> list[str]:
        """Returns those that a city is compared with: the latest to have launched, of those that cover its period."""
        start = max(self._first_day, self._since(name))
        older = [city for city in self.named("older") if city != name and self.cities[city].launch_date <= start]
        return sorted(sorted(older, key=lambda city: (self.cities[city].launch_date, city))[-_OLDER_CITIES:])

    def first_day(self, name: str) -> date:
        """Returns the start of a city's period. It is after the last day for a city that has not launched."""
        return max(self._first_day, self._since(name)) if self._days else self._inputs[name]["earliest_day"]

    def days(self, name: str) -> list[date]:
        first_day = self.first_day(name)
        return [first_day + timedelta(n) for n in range((self.day - first_day).days + 1)]

    def lacks(self, city: str, metric: str) -> list[str]:
        return [MISSING[need] for need in METRICS[metric].needs if not self._inputs[city][f"has_{need}"]]

    def figures(self, cities: Sequence[str]) -> Figures:
        """Pools the cities, each over its own period. One that lacks a metric's input stays out of that metric."""
        return self._pooled({city: self._since(city) for city in cities}, min(map(self.first_day, cities)))

    def older_figures(self, name: str) -> Figures:
        """Returns the older cities' rates on this city's dates, weighted to its mix of new and returning users."""
        if not (older := self.older_cities(name)):
            return {}
        windows, figures = dict.fromkeys(older, self._since(name)), {}
        for (metric, group), figure in self._pooled(windows, self.first_day(name)).items():
            if metric in COUNTS or group.startswith(SHELF):
                continue
            if figure.status == "ok" and group == "all" and USERS[0] in METRICS[metric].splits:
                figure = self._with_mix_of(name, figure, windows)
            is_thin = figure.status == "ok" and figure.units < _FEWEST_TO_COMPARE
            figures[metric, group] = figure.withheld("too few to compare with") if is_thin else figure
        return figures

    def older_days(self, name: str) -> list[ByUsers]:
        """Returns the trade of the older cities on each day of this city's period."""
        able = [city for city in self.older_cities(name) if not self.lacks(city, "conversion_rate")]
        return [ByUsers.sum(self.ledgers[city].days[day] for city in able) for day in self.days(name)]

    def breakdown(self, name: str, by: By) -> Iterator[Figure]:
        """Yields the counts and the conversion of each day, area or meal."""
        ledger, first_day = self.ledgers[name], self.first_day(name)
        if by == "day":
            parts = [(f"day:{day}", day, day, ledger.days[day].all) for day in self.days(name)]
        else:
            meals = {meal: ledger.meals.get(meal, Trade()) for meal in self.cities[name].meals}
            named = ledger.areas() if by == "area" else meals
            parts = [(f"{by}:{label}", first_day, self.day, trade) for label, trade in named.items()]
        for group, start, end, trade in parts:
            for metric in COUNTS:
                if not self.lacks(name, metric) and (metric, by) != ("signups", "meal"):
                    yield _count(Figure(metric, group, start, end), getattr(trade, metric))
            if trade.conversion is not None and not self.lacks(name, "conversion_rate"):
                figure = Figure("conversion_rate", group, start, end, count=trade.settled)
                yield replace(figure, value=round(trade.conversion, 6), pending=trade.visits - trade.settled)

    def rows(self, cities: Sequence[str], by: Sequence[By] = ()) -> list[dict[str, Any]]:
        """Each of these cities, and then, where the calendar has several, all the new and all the older ones."""
        rows = []
        for name in (name for name in cities if name in self.cities):
            older = self.older_figures(name)
            for figure in *self.figures([name]).values(), *(part for kind in by for part in self.breakdown(name, kind)):
                rows.append(_row(name, self.city_group(name), figure, older.get((figure.metric, figure.group))))
        for age in ("new", "older") if len(self.cities) > 1 else ():
            if names := self.named(age):
                rows += [_row(f"All {age} cities", age, figure, None) for figure in self.figures(names).values()]
        return rows

    def _since(self, name: str) -> date:
        """Returns the date before which nothing counts. Long-launched cities share one, and so share their sums."""
        return max(self._read_from, self.cities[name].launch_date) if self._days else _EVER

    def _sum(self, windows: Mapping[str, date], metric: str, group: str) -> Sums:
        able = (window for window in windows.items() if not self.lacks(window[0], metric))
        return Sums.sum(self._sums[window].get((metric, group), Sums()) for window in able)

    def _pooled(self, windows: Mapping[str, date], first_day: date) -> Figures:
        figures, launched = {}, [city for city in windows if self.cities[city].launch_date <= self.day]
        shelves = sorted({key for window in windows.items() for key in self._sums[window] if key[1].startswith(SHELF)})
        for name, metric in METRICS.items():
            able = [city for city in (windows if name in RATES else launched) if not self.lacks(city, name)]
            for group in ("all", *metric.splits, *(group for shelved, group in shelves if shelved == name)):
                figure = Figure(name, group, min(first_day, self.day), self.day)
                if able and name in COUNTS:
                    figure = _count(figure, sum(getattr(self.ledgers[city].total, name) for city in able))
                elif able:
                    figure = _rate(figure, self._sum(windows, name, group))
                elif launched:
                    fewest = min((self.lacks(city, name) for city in launched), key=len)
                    figure = replace(figure, status="missing", note=fewest[0])
                else:
                    figure = replace(figure, status="pending", note="not launched yet")
                figures[name, group] = figure
        return figures

    def _with_mix_of(self, name: str, figure: Figure, windows: Mapping[str, date]) -> Figure:
        wanted = [self._sum({name: self._since(name)}, figure.metric, group).size for group in USERS]
        parts = [self._sum(windows, figure.metric, group) for group in USERS]
        if not (mix := mix_weights(wanted, [part.size for part in parts])):
            return figure.withheld("no like users to compare with")
        used = [(weight, part) for weight, part in zip(mix, parts, strict=True) if weight]
        # The interval is as wide as that of the plain sample which the weighted one is worth.
        worth = 1 / sum(weight**2 / part.size for weight, part in used)
        weighted = _rate(figure, Sums.sum(part.weighted(worth * weight / part.size) for weight, part in used))
        units = round(1 / sum(weight**2 / part.units for weight, part in used))
        return replace(weighted, count=round(sum(part.size for _, part in used)), units=units, so_far=None)


def _count(figure: Figure, count: int) -> Figure:
    return replace(figure, value=count, low=count, high=count, count=count)


def _rate(figure: Figure, sums: Sums) -> Figure:
    metric = METRICS[figure.metric]
    is_countable = sums.pending and metric.kind == "share" and figure.group == "all"
    figure = replace(figure, pending=sums.pending, so_far=round(sums.so_far) if is_countable else None)
    if sums.size:
        low, high = interval(sums, metric.highest, counts_events=metric.counts_events)
        value, low, high = (round(float(number), 6) for number in (sums.total / sums.size, low, high))
        return replace(figure, value=value, low=low, high=high, count=round(sums.size), units=sums.units)
    if sums.pending:
        return replace(figure, status="pending", note=f"too early to tell for {sums.pending:,} {metric.counted}")
    return replace(figure, status="empty", note=f"no {metric.counted} to count")


def _row(city: str, city_group: str, figure: Figure, older: Figure | None) -> dict[str, Any]:
    period = {"first_day": str(figure.first_day), "last_day": str(figure.last_day)}
    comparison = {f"older_{field}": older and getattr(older, field) for field in ("value", "low", "high")}
    return {"city": city, "city_group": city_group, **vars(figure), **period, **comparison}
