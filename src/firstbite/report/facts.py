"""Gathers what each city's report shows. The events are scanned for all cities together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.measure.metrics import Figure, Figures, Measurements
from firstbite.report.releases import Standing, hand_over, standings
from firstbite.store.city_log import CityLog, newest_first
from firstbite.store.files import Files
from firstbite.store.formats import City, LogEntry, Newcomers, ReleaseRef
from firstbite.store.releases import read_document
from firstbite.store.runs import CityOutcome

DAYS = 42  # The length of a launch.


class Traffic(NamedTuple):
    """A row of sql/report/report_days.sql, or a sum of them."""

    visits: int = 0
    converted: int = 0
    top_cards: int = 0
    explore_cards: int = 0
    starter_cards: int = 0

    @classmethod
    def sum(cls, parts: Sequence[Traffic]) -> Traffic:
        return cls._make(map(sum, zip(cls(), *parts, strict=True)))


class Today(NamedTuple):
    """A row of sql/report/report_today.sql."""

    signups: int
    orders: int
    orders_since_launch: int


class Series(NamedTuple):
    """A share, day by day, and the count that each day's rests on."""

    values: list[float | None]
    counts: list[int]


@dataclass
class Report:
    name: str
    day: date
    outcome: CityOutcome
    starter_weeks: int
    city: City | None = None  # None where the calendar's row cannot be used, and then there is nothing more.
    is_new: bool = False
    today: Today | None = None  # None before the launch, and on a day that was declared closed.
    older_cities: list[str] = field(default_factory=list)
    figures: Figures = field(default_factory=dict)
    older_figures: Figures = field(default_factory=dict)
    days: list[date] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    older_traffic: list[Traffic] = field(default_factory=list)
    release: ReleaseRef | None = None
    store_fault: str | None = None
    newcomers: list[Standing] = field(default_factory=list)
    views_owed: int = 0  # Tomorrow, to keep every new restaurant at the view floor's pace.
    daily_slots: int | None = None
    blocked: list[str] = field(default_factory=list)  # By name.
    hand_over: dict[str, dict[str, float | None]] = field(default_factory=dict)

    def restaurants(self, state: str) -> list[Standing]:
        return [one for one in self.newcomers if one.state == state]

    def series(self) -> dict[str, Series]:
        def share(traffic: list[Traffic], part: str, whole: str) -> Series:
            pairs = [(getattr(one, part), getattr(one, whole)) for one in traffic]
            return Series([some / count if count else None for some, count in pairs], [count for _, count in pairs])

        plan = [self.city.exploration_share(day) for day in self.days] if self.city else []
        return {
            "conversion_rate": share(self.traffic, "converted", "visits"),
            "older_conversion_rate": share(self.older_traffic, "converted", "visits"),
            "planned_exploration_share": Series(list(plan), [0] * len(plan)),
            "exploration_share": share(self.traffic, "explore_cards", "top_cards"),
            "starter_share": share(self.traffic, "starter_cards", "top_cards"),
        }


def compare(own: Figure, other: Figure | None) -> str | None:
    """One is higher or lower only where the two intervals do not even touch."""
    if not other or own.low is None or own.high is None or other.low is None or other.high is None:
        return None
    return "higher" if own.low > other.high else "lower" if own.high < other.low else "close"


def gather(
    engine: Engine,
    files: Files,
    settings: Settings,
    cities: Mapping[str, City],
    day: date,
    outcomes: Mapping[str, CityOutcome],
) -> Iterator[Report]:
    measured, fewest = Measurements(engine, cities, day, DAYS), settings.popularity.min_people
    engine.build("report/report_days", "report/report_restaurants", "report/report_today")
    today = {row.pop("city"): Today(**row) for row in engine.rows("SELECT * FROM report_today")}
    traffic: dict[date, dict[str, Traffic]] = defaultdict(dict)
    for row in engine.rows("SELECT * FROM report_days"):
        traffic[row["day"]][row["city"]] = Traffic(*(row[name] for name in Traffic._fields))
    trade = {row.pop("restaurant_id"): row for row in engine.rows("SELECT * FROM report_restaurants")}
    loader = ReleaseLoader(files, personal=False)

    for name, outcome in outcomes.items():
        report = Report(name, day, outcome, settings.starter_lists.weeks, cities.get(name))
        if report.city:
            older = report.older_cities = [other for other in measured.named("older") if other != name]
            report.is_new = measured.city_group(name) == "new"
            if day >= report.city.launch_date and day not in settings.city(name).closed_days:
                report.today = today[name]
            report.figures = _of_several_people(measured.figures([name]), fewest)
            report.older_figures = _of_several_people(measured.figures(older), fewest) if older else {}
            days = (day - timedelta(back) for back in reversed(range(DAYS)))
            report.days = [one for one in days if one >= report.city.launch_date]
            report.traffic = [traffic[one].get(name, Traffic()) for one in report.days]
            report.older_traffic = [
                Traffic.sum([traffic[one][other] for other in older if other in traffic[one]]) for one in report.days
            ]
            try:
                entry = CityLog(files, name).newest()
                if entry and (chosen := _release_for(entry, outcome, day)):
                    release, report.release = loader.load(chosen), chosen
                    names = {one.restaurant_id: one.name for one in release.market.catalogue.restaurants}
                    report.blocked = sorted(names.get(one) or one for one in entry.blocked)
                    report.newcomers = standings(release, entry.blocked, trade)
                    report.hand_over = hand_over(release, max(day + timedelta(1), report.city.launch_date))
                    explored = read_document(files, release.manifest, "exploration.json", Newcomers)
                    report.views_owed = sum(one.views_owed for one in explored.restaurants)
                    report.daily_slots = explored.daily_slots
            except StoreError as error:
                report.store_fault = str(error)
        yield report


def _of_several_people(figures: Figures, fewest: int) -> Figures:
    """A figure about one or two people would give away what they did."""
    return {
        key: Figure(*key, count=one.count, pending=one.pending, status="empty", note="too few people to tell")
        if 0 < one.units < fewest and one.metric != "new_restaurant_coverage"
        else one
        for key, one in figures.items()
    }


def _release_for(entry: LogEntry, outcome: CityOutcome, day: date) -> ReleaseRef | None:
    """The night's own, or for a blocked city the one that stands in for it."""
    own = [release for release in entry.releases if release.release_id == outcome.release_id]
    return next((release for release in (*own, entry.live, *newest_first(entry.releases)) if release.date <= day), None)
