"""What each job hands on, in the order of a night."""

import base64
import datetime as dt
from functools import cached_property
from typing import Annotated

import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator

from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.gates.overrides import FailedCheck
from firstbite.gates.vegetarians import Loss
from firstbite.ingest.logs.days import CleanLogs
from firstbite.ingest.tables import TABLES
from firstbite.pipeline.job import Output
from firstbite.posterior.fit import SUMS
from firstbite.store.formats import City, ModelRef, Newcomers, ReleaseRef, Restaurant, StarterLists
from firstbite.store.model_log import Attempt
from firstbite.store.parquet import from_parquet, to_parquet
from firstbite.store.runs import Failure

SmallTable = Annotated[
    pa.Table,
    PlainValidator(lambda rows: from_parquet(base64.b64decode(rows)) if isinstance(rows, str) else rows),
    PlainSerializer(lambda rows: base64.b64encode(to_parquet(rows)).decode()),
]


class CleanTables(Output):
    TABLES = (
        *(table.name for table in TABLES if not table.event_time),
        *(
            "restaurant_clocks",
            "meal_hours",
            "closed_days",
            "unread_files",
            "checked_restaurants",
            "checked_starter_lists",
        ),
    )

    cities: dict[str, City] = {}
    unusable_cities: dict[str, Failure] = {}  # Those whose row in the calendar is faulty.
    restaurants: dict[str, list[Restaurant]] = {}
    logs: CleanLogs = CleanLogs()  # With no store, they are only in the engine.

    @cached_property
    def catalogues(self) -> dict[str, Catalogue]:
        """Every restaurant that each city has ever had."""
        return {
            name: Catalogue(city, self.restaurants[name])
            for name, city in self.cities.items()
            if self.restaurants[name]
        }


class Verdicts(Output):
    TABLES = ("customer_cities",)

    failures: list[tuple[str, Failure]] = []  # Of the run's own day, each with its city.
    failed_checks: set[FailedCheck] = set()  # Of every day.

    @property
    def failed_days(self) -> set[tuple[str, dt.date]]:
        return {(city, day) for city, day, _ in self.failed_checks}


class ChosenCities(Output):
    """The run's record has the cities, each with the checks that it failed."""


class Challenger(Output):
    attempt: Attempt | None = None


class TestedChallenger(Output):
    attempt: Attempt | None = None


class Promotion(Output):
    """The store's model log has the result."""


class Sums(Output):
    TABLES = (*SUMS, "snapshots", "seen_restaurants", "seen_orders", "position_decay", "skipped_days")

    cities: list[str] = []  # A city's place here is its `snapshot` in the tables.


class Starters(Output):
    lists: dict[str, StarterLists] = {}


class Posteriors(Output):
    model: ModelRef | None = None  # That of tonight's releases.
    tables: dict[str, dict[str, SmallTable]] = {}  # By city. Their size follows the catalogue.

    def market(self, clean: CleanTables, city: str, day: dt.date) -> Market:
        return Market(trading_catalogue(clean, city, self.tables[city]["restaurant_stats"]), day, self.tables[city])


class ExplorationPlans(Output):
    newcomers: dict[str, Newcomers] = {}


class StagedReleases(Output):
    TABLES = ("totals",)

    releases: dict[str, ReleaseRef] = {}
    lost_vegetarians: dict[str, Loss] = {}


class GatedReleases(Output):
    """The run's record has the checks that each failed."""


class Published(Output):
    """The cities' logs and the run's record have the result."""


class Archived(Output):
    """The store has the tables."""


class Reports(Output):
    """The store has the pages."""


def trading_catalogue(clean: CleanTables, city: str, stats: pa.Table) -> Catalogue:
    """The city's restaurants that have a row in `restaurant_stats`."""
    trading = set(stats["restaurant_id"].to_pylist())
    restaurants = [restaurant for restaurant in clean.restaurants[city] if restaurant.restaurant_id in trading]
    is_whole = len(restaurants) == len(clean.restaurants[city])
    return clean.catalogues[city] if is_whole else Catalogue(clean.cities[city], restaurants)
