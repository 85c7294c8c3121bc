"""The settings in firstbite.toml. Every one has a default; docs/configuration.md explains them."""

import operator
import tomllib
from datetime import date
from itertools import combinations, product
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic import model_validator as validator

from firstbite.errors import UsageError, describe

FILE_NAME = "firstbite.toml"


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        return False
    return name != "localtime"  # Some systems have it, and it would tie results to the machine.


def _zone(name: str) -> str:
    if not is_zone(name):
        raise ValueError(f"{name!r} is not a time zone; use a name such as 'UTC' or 'Asia/Kolkata'")
    return name


def _meals(starts: dict[str, int]) -> dict[str, int]:
    if not starts or len(set(starts.values())) < len(starts):
        raise ValueError("each meal needs a starting hour of its own")
    return dict(sorted(starts.items(), key=lambda meal: meal[1]))


def _texts(given: object) -> list[object]:
    """One value or a list, with numbers and booleans spelt as in a file."""
    values = given if isinstance(given, list) else [given]
    return [str(value).lower() if isinstance(value, int) else value for value in values]


Share = Annotated[float, Field(ge=0, le=1)]
Meals = Annotated[dict[str, Annotated[int, Field(ge=0, le=23)]], AfterValidator(_meals)]
Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]  # It must survive any log unchanged.
RankBy = Literal["model", "blend", "popular"]
TableName = Literal[
    "cities",
    "restaurants",
    "orders",
    "users",
    "impressions",
    "actions",
    "starter_lists",
    "menu_items",
    "closures",
    "identities",
]
DateOrder = Literal["day-first", "month-first"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class TableMapping(Section):
    """How one of your exports differs from the input table."""

    file: str | None = None
    url: SecretStr | None = None
    query: str | None = None
    driver: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    options: dict[str, SecretStr] = {}
    cursor: str | None = None
    overlap_minutes: int = Field(default=180, ge=0, le=365 * 24 * 60)
    iceberg_table: Annotated[str, Field(pattern=r"^[^.]+\.[^.]+\..+$")] | None = None
    where: dict[str, Annotated[list[str], BeforeValidator(_texts), Field(min_length=1)]] = {}
    unnest: str | None = None
    columns: dict[str, str | Annotated[list[str], Field(min_length=1)]] = {}
    constants: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    date_order: DateOrder | None = None
    decimal_mark: Literal[".", ","] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    price_for: PositiveInt | None = None

    @validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.url) != bool(self.query) or (self.url and self.file):
            raise ValueError("give either a file, or both a url and a query")
        if not self.url and (strays := self.model_fields_set & {"driver", "options", "cursor", "overlap_minutes"}):
            raise ValueError(f"{min(strays)} is for a query, and needs a url")
        return self

    def names(self, column: str) -> list[str]:
        """What the files call one of our columns."""
        theirs = self.columns.get(column, column)
        return [theirs] if isinstance(theirs, str) else theirs


IdSpelling = Literal["exact", "lower-case", "upper-case", "no-leading-zeros", "dotted"]


class Input(Section):
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    attribution_minutes: int = Field(default=60, ge=1, le=30 * 24 * 60)
    user_ids: IdSpelling | None = None
    restaurant_ids: IdSpelling | None = None

    def spelling(self, column: str) -> IdSpelling | None:
        return {"user_id": self.user_ids, "anonymous_id": self.user_ids, "restaurant_id": self.restaurant_ids}.get(
            column
        )


class Popularity(Section):
    half_life_days: PositiveFloat | None = None
    history_days: int = Field(default=365, ge=1, le=100_000)
    prior_orders: PositiveFloat = 3
    user_cap: PositiveFloat = 10
    user_restaurant_cap: PositiveFloat = 2
    daily_view_cap: PositiveInt = 300
    list_depth: PositiveInt = 200
    user_list_days: int = Field(default=90, ge=0, le=100_000)
    min_people: int = Field(default=5, ge=2)


class Training(Section):
    every_days: PositiveInt = 7
    min_examples: int = Field(default=300, ge=50)
    max_examples: int = Field(default=30_000, ge=100)


class ColdWarmParts(Section):
    gate: bool = True
    distillation: bool = True
    auxiliary: bool = True


class Models(Section):
    """A model that is off is neither trained nor run. Each one's card gives the figures behind its default."""

    ranker: bool = True
    cohorts: bool = True
    content: bool = True
    embeddings: bool = False
    early_signals: bool = False
    blend: bool = False
    cold_warm: bool = False
    dropout_net: bool = False
    blend_k: PositiveFloat | None = None
    cold_warm_parts: ColdWarmParts = Field(default_factory=ColdWarmParts)

    @validator(mode="after")
    def _have_what_they_need(self) -> Self:
        if self.dropout_net and not self.embeddings:
            raise ValueError("dropout_net needs embeddings = true")
        if not (self.ranker or self.blend):
            raise ValueError("with ranker = false the blend ranks the feed, so it needs blend = true")
        return self

    @validator(mode="before")
    @classmethod
    def _bring_what_they_need(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        needed = {
            "embeddings": given.get("dropout_net") is True,
            "blend": given.get("ranker") is False or "blend_k" in given,
        }
        return {name: True for name, is_needed in needed.items() if is_needed} | given


class Exploration(Section):
    weekly_shares: list[Share] = Field(default=[0.20, 0.16, 0.13, 0.10, 0.08, 0.06], min_length=1)
    steady_share: Share = 0.05
    cap: float = Field(default=0.20, ge=0, le=0.5)
    random_share: float = Field(default=0.01, ge=0, le=0.1)
    policy: Literal["posterior", "thompson", "flat", "epsilon_greedy"] = "posterior"
    first_slot: int = Field(default=6, ge=2, le=10)
    sharpness: float = Field(default=4, ge=1, le=100)
    prior_views: PositiveFloat | None = None
    epsilon: Share = 0.1
    floor_views: int = Field(default=200, ge=0)
    floor_days: PositiveInt = 14
    graduation_customers: PositiveInt = 40
    graduation_views: PositiveInt = 2000
    graduation_days: PositiveInt = 60
    log_candidates: bool = Field(default=False, exclude_if=operator.not_)

    def changed(self, changes: dict[str, object], place: str) -> Exploration:
        """With a city's or an arm's own settings. The cap cuts a default share, and refuses one that someone set."""
        try:
            plan = Exploration.model_validate(self.model_dump(exclude_unset=True) | changes)
        except ValidationError as error:
            raise ValueError(f"{place}: {describe(error)}") from None
        for name, highest in ("weekly_shares", max(plan.weekly_shares)), ("steady_share", plan.steady_share):
            if name in plan.model_fields_set and highest > plan.cap:
                raise ValueError(f"{place}: {name} goes above the cap of {plan.cap}; lower it or raise the cap")
        return plan


class Starters(Section):
    weeks: int = Field(default=6, ge=0)
    pretend_orders: PositiveFloat = 10


class Feature(Section):
    """A numeric column of the restaurants that the ranker takes as a feature."""

    prior: float = Field(default=0, allow_inf_nan=False)  # Its weight until the data says otherwise.


class Store(Section):
    keep_releases: int = Field(default=45, ge=2)


class City(Section):
    closed_days: list[date] = []
    exploration: dict[str, object] = {}


class Arm(Section):
    """What one group of users gets. With nothing set, it is the usual feed."""

    weight: float = Field(default=1, ge=0.001, le=1000)
    ranking: RankBy = "model"
    starter_lists: bool = True
    exploration: dict[str, object] = {}


class Experiment(Section):
    first_day: date
    last_day: date | None = None
    cities: list[str] = []  # Empty is all of them.
    arms: dict[Label, Arm] = Field(min_length=2, max_length=10)  # The first is the control.

    @validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end < self.first_day:
            raise ValueError("last_day is before first_day")
        return self

    @property
    def end(self) -> date:
        return self.last_day or date.max

    def runs_in(self, city: str) -> bool:
        return not self.cities or city.lower() in map(str.lower, self.cities)

    def overlaps(self, other: Experiment) -> bool:
        shares_a_city = not self.cities or any(map(other.runs_in, self.cities))
        return shares_a_city and self.first_day <= other.end and other.first_day <= self.end


class Settings(Section):
    input: Input = Field(default_factory=Input)
    tables: dict[TableName, TableMapping] = {}
    meals: Meals = {"breakfast": 5, "lunch": 11, "snacks": 16, "dinner": 19}
    popularity: Popularity = Field(default_factory=Popularity)
    training: Training = Field(default_factory=Training)
    models: Models = Field(default_factory=Models)
    features: dict[Label, Feature] = {}
    exploration: Exploration = Field(default_factory=Exploration)
    starter_lists: Starters = Field(default_factory=Starters)
    store: Store = Field(default_factory=Store)
    cities: dict[str, City] = {}
    experiments: dict[Label, Experiment] = {}

    @validator(mode="after")
    def _plans_are_valid(self) -> Self:
        self.exploration_plans()
        return self

    def exploration_plans(self) -> list[Exploration]:
        """Returns the shared plan, and those of every city and arm."""
        shared = self.exploration.changed({}, "exploration")
        by_city, arms = {city: self.exploration_in(city) for city in self.cities}, []
        for name, experiment in self.experiments.items():
            plans = [*map(self.exploration_in, experiment.cities)] or [shared, *by_city.values()]
            for plan, (label, arm) in product(plans, experiment.arms.items()):
                arms.append(plan.changed(arm.exploration, f"experiments.{name}.arms.{label}.exploration"))
        return [shared, *by_city.values(), *arms]

    @validator(mode="after")
    def _one_experiment_at_a_time(self) -> Self:
        for (name, experiment), (other_name, other) in combinations(self.experiments.items(), 2):
            if experiment.overlaps(other):
                raise ValueError(
                    f"the experiments {name} and {other_name} overlap, and a city runs one at a time; "
                    "give them other days or cities"
                )
        return self

    def city(self, name: str) -> City:
        return next((settings for city, settings in self.cities.items() if city.lower() == name.lower()), City())

    def exploration_in(self, city: str) -> Exploration:
        return self.exploration.changed(self.city(city).exploration, f"cities.{city}.exploration")


def meal_by_hour(meals: dict[str, int]) -> list[str]:
    """The meal of each hour from 0 to 23. The day's last meal runs on past midnight."""
    return [min(meals, key=lambda meal: (hour - meals[meal]) % 24) for hour in range(24)]


def parse_settings(data: bytes, path: str) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(data.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        raise UsageError(f"Wrong settings in {path}: {describe(error)}. See docs/configuration.md.") from None
