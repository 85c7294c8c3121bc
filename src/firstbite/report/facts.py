"""Gathers what each city's report shows. The events are scanned for all the reported cities together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple, get_args

import pyarrow as pa

from firstbite.client.release import ReleaseLoader
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.errors import StoreError
from firstbite.measure.metrics import By, Figure, Figures, Measurements
from firstbite.measure.trade import ByUsers, Ledger, Trade
from firstbite.report.hand_over import hand_over
from firstbite.report.restaurants import Sales, Standing, best_sellers, standings, unsold
from firstbite.store.city_log import CityLog, newest_first
from firstbite.store.files import Files
from firstbite.store.formats import City, LogEntry, Newcomers, ReleaseRef, StarterLists
from firstbite.store.releases import read_document, read_manifest
from firstbite.store.runs import CityOutcome

DAYS = 42  # The length of a launch.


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
    is_closed_day: bool = False
    days: list[date] = field(default_factory=list)  # The period. It is empty before the launch.
    figures: Figures = field(default_factory=dict)
    breakdowns: Figures = field(default_factory=dict)  # By day, area and meal.
    ledger: Ledger = field(default_factory=lambda: Ledger(()))
    older_cities: list[str] = field(default_factory=list)
    older_figures: Figures = field(default_factory=dict)
    older_daily: list[ByUsers] = field(default_factory=list)
    restaurant_days: pa.Table | None = None
    best_sellers: list[Sales] = field(default_factory=list)
    unsold: list[Sales] = field(default_factory=list)
    release: ReleaseRef | None = None
    store_fault: str | None = None
    newcomers: list[Standing] = field(default_factory=list)
    views_owed: int = 0  # Tomorrow, to keep every new restaurant at the view floor's pace.
    daily_slots: int | None = None
    blocked: list[str] = field(default_factory=list)  # By name.
    hand_over: dict[str, dict[str, float | None]] = field(default_factory=dict)

    @property
    def daily(self) -> list[ByUsers]:
        return [self.ledger.days[day] for day in self.days]

    @property
    def days_with_orders(self) -> list[date]:
        return [day for day in self.days if self.ledger.days[day].all.orders]

    @property
    def today(self) -> Trade:
        return self.ledger.days[self.day].all

    @property
    def launch_day(self) -> int | None:
        """Counted from 1, and only while the city is new."""
        return (self.day - self.city.launch_date).days + 1 if self.city and self.is_new and self.days else None

    def restaurants(self, state: str) -> list[Standing]:
        return [standing for standing in self.newcomers if standing.state == state]

    def series(self) -> dict[str, Series]:
        daily = self.daily
        trade = [day.all for day in daily]
        older = [other.conversion_like(day) for day, other in zip(daily, self.older_daily, strict=True)]
        places = [day.top_cards for day in trade]

        def of_places(cards: str) -> Series:
            return Series([getattr(day, cards) / day.top_cards if day.top_cards else None for day in trade], places)

        plan = [self.city.exploration_share(day) for day in self.days] if self.city else []
        return {
            "conversion_rate": Series([day.conversion for day in trade], [day.settled for day in trade]),
            "older_conversion_rate": Series(
                [day.value if day else None for day in older], [round(day.visits) if day else 0 for day in older]
            ),
            "planned_exploration_share": Series(list(plan), [0] * len(plan)),
            "exploration_share": of_places("explore_cards"),
            "starter_share": of_places("starter_cards"),
        }


def gather(
    engine: Engine,
    files: Files,
    settings: Settings,
    cities: Mapping[str, City],
    day: date,
    outcomes: Mapping[str, CityOutcome],
) -> Iterator[Report]:
    """Yields a report for each city in `outcomes`. It reads only those and the few that they are compared with."""
    wanted, fewest = [name for name in outcomes if name in cities], settings.popularity.min_people
    measured = Measurements(engine, cities, day, DAYS, wanted)
    engine.put("report_cities", {"city": str, "first_day": date}, [(name, measured.first_day(name)) for name in wanted])
    engine.build("report/report_restaurant_days", "report/report_restaurants")
    restaurant_days, restaurants = (
        engine.split(f"report_{name}", "city") for name in ("restaurant_days", "restaurants")
    )
    loader = ReleaseLoader(files, personal=False)

    for name, outcome in outcomes.items():
        report = Report(name, day, outcome, settings.starter_lists.weeks, cities.get(name))
        if report.city:
            report.is_new = measured.city_group(name) == "new"
            report.is_closed_day = day in settings.city(name).closed_days
            report.days, report.ledger = measured.days(name), measured.ledgers[name]
            report.figures = _of_several_people(measured.figures([name]), fewest)
            parts = (figure for by in get_args(By) for figure in measured.breakdown(name, by))
            report.breakdowns = {(figure.metric, figure.group): figure for figure in parts}
            report.older_cities, report.older_daily = measured.older_cities(name), measured.older_days(name)
            report.older_figures = _of_several_people(measured.older_figures(name), fewest)
            report.restaurant_days = restaurant_days[name].drop_columns("usual_orders")
            sales = {row["restaurant_id"]: Sales(**row) for row in restaurants[name].to_pylist()}
            blocked: list[str] = []
            try:
                if entry := CityLog(files, name).newest():
                    blocked = entry.blocked
                    _add_release(report, files, loader, entry, sales)
            except StoreError as error:
                report.store_fault = str(error)
            report.blocked = sorted(sales[key].name if key in sales else key for key in blocked)
            report.best_sellers, report.unsold = best_sellers(sales.values()), unsold(sales.values(), blocked)
        yield report


def _add_release(
    report: Report, files: Files, loader: ReleaseLoader, entry: LogEntry, sales: Mapping[str, Sales]
) -> None:
    if not (release := _release_for(entry, report.outcome, report.day)):
        return
    manifest = read_manifest(files, release)
    explored = read_document(files, manifest, "exploration.json", Newcomers)
    newcomers = [newcomer for newcomer in explored.restaurants if newcomer.restaurant_id not in entry.blocked]
    report.release, report.newcomers = release, standings(manifest, newcomers, sales)
    report.views_owed, report.daily_slots = sum(newcomer.views_owed for newcomer in newcomers), explored.daily_slots
    # Loading a whole release is slow, and only a launching city has starter lists.
    if read_document(files, manifest, "starters.json", StarterLists).rows:
        served = max(report.day + timedelta(1), manifest.city.launch_date)
        report.hand_over = hand_over(loader.load(release), served)


def _of_several_people(figures: Figures, fewest: int) -> Figures:
    """A figure about one or two people would give away what they did."""

    def published(figure: Figure) -> Figure:
        if figure.metric == "new_restaurant_coverage":
            return figure
        if 0 < figure.units < fewest or (figure.status == "pending" and 0 < figure.pending < fewest):
            return figure.withheld("too few people to tell")
        return figure

    return {key: published(figure) for key, figure in figures.items()}


def _release_for(entry: LogEntry, outcome: CityOutcome, day: date) -> ReleaseRef | None:
    """The night's own, or for a blocked city the one that stands in for it."""
    built = [release for release in entry.releases if release.release_id == outcome.release_id]
    candidates = (*built, entry.live, *newest_first(entry.releases))
    return next((release for release in candidates if release.date <= day), None)
