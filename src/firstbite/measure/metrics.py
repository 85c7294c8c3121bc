"""Runs sql/metrics/ for all cities together, and gives the figures of any one city or of several pooled."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

from firstbite.engines import Engine
from firstbite.measure.definitions import METRICS, MISSING
from firstbite.measure.intervals import Sums, interval
from firstbite.store.formats import City

_STEPS = ("customers", "signups", "inputs", "orders", "visits", "newcomers", "tallies", "sums")
_EVER = date(1900, 1, 1)


@dataclass(frozen=True)
class Figure:
    metric: str
    group: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0
    units: int = 0  # The people or restaurants behind the count.
    pending: int = 0
    status: Literal["ok", "pending", "missing", "empty"] = "ok"
    note: str = ""


Figures = dict[tuple[str, str], Figure]  # By metric and group.


class Measurements:
    def __init__(self, engine: Engine, cities: Mapping[str, City], day: date, days: int | None = None) -> None:
        """Over the last `days` days, or over all of the input."""
        self.cities, self.day = cities, day
        first_day = day - timedelta(days - 1) if days else _EVER
        engine.put(
            "metric_plans",
            {"city": str, "first_day": date, "floor_views": int, "floor_days": int},
            [(name, first_day, c.exploration.floor_views, c.exploration.floor_days) for name, c in cities.items()],
        )
        engine.build(*(f"metrics/metric_{step}" for step in _STEPS))
        self._inputs = {row["city"]: row for row in engine.rows("SELECT * FROM metric_inputs")}
        self._sums: dict[tuple[str, str], dict[str, Sums]] = defaultdict(dict)
        for row in engine.rows("SELECT * FROM metric_sums"):
            self._sums[row["metric"], row["segment"]][row["city"]] = Sums(*(row[name] for name in Sums._fields))

    def city_group(self, name: str) -> str:
        """A city is new until its weekly exploration shares run out."""
        city = self.cities[name]
        return "new" if city.launch_week(self.day) <= len(city.exploration.weekly_shares) else "older"

    def named(self, city_group: str) -> list[str]:
        return [name for name in self.cities if self.city_group(name) == city_group]

    def lacks(self, city: str, metric: str) -> list[str]:
        return [MISSING[need] for need in METRICS[metric].needs if not self._inputs[city][f"has_{need}"]]

    def figures(self, cities: Sequence[str]) -> Figures:
        """Pools the cities. One that lacks a metric's input stays out of that metric."""
        figures, launched = {}, [city for city in cities if self.cities[city].launch_date <= self.day]
        for name, metric in METRICS.items():
            able = [city for city in cities if not self.lacks(city, name)]
            for group in ("all", *metric.splits):
                if able:
                    by_city = self._sums[name, group]
                    parts = [by_city[city] for city in able if city in by_city]
                    figure = _figure(name, group, Sums._make(map(sum, zip(Sums(), *parts, strict=True))))
                elif launched:
                    fewest = min((self.lacks(city, name) for city in launched), key=len)
                    figure = Figure(name, group, status="missing", note=fewest[0])
                else:
                    figure = Figure(name, group, status="pending", note="not launched yet")
                figures[name, group] = figure
        return figures

    def rows(self, cities: Sequence[str]) -> list[dict[str, Any]]:
        """Each of these cities, and then, where the calendar has several, all the new and all the older ones."""
        scopes = [(name, self.city_group(name), [name]) for name in cities if name in self.cities]
        if len(self.cities) > 1:
            scopes += [(f"All {age} cities", age, names) for age in ("new", "older") if (names := self.named(age))]
        return [
            {"city": scope, "city_group": age, **vars(figure)}
            for scope, age, names in scopes
            for figure in self.figures(names).values()
        ]


def _figure(name: str, group: str, sums: Sums) -> Figure:
    metric = METRICS[name]
    if sums.size:
        low, high = interval(sums, metric.highest, counts_events=metric.counts_events)
        value, low, high = (round(float(number), 6) for number in (sums.total / sums.size, low, high))
        return Figure(name, group, value, low, high, sums.size, sums.units, sums.pending)
    if sums.pending:
        note = f"too early to tell for {sums.pending:,} {metric.counted}"
        return Figure(name, group, pending=sums.pending, status="pending", note=note)
    return Figure(name, group, status="empty", note=f"no {metric.counted} to count")
