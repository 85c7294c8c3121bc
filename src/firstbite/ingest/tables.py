"""The input tables: their columns, and what a value in each may be."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from firstbite.config import TableName
from firstbite.words import ACTION_KINDS, ACTIVE, DELETED, RESTAURANT_DIETS, STATUSES, USER_DIETS, plain

Kind = Literal["id", "text", "list", "number", "amount", "whole", "count", "score", "time", "date", "word"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False
    may_be_empty: bool = False  # Though the column is required.
    # Unreadable values in a descriptive column become unknown. In any other, they set the row aside.
    descriptive: bool = False
    bounds: tuple[float, float] = (0, 1e12)
    words: Mapping[str, str | None] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()  # Read with no mapping, where the file lacks our own name.
    is_from_feeds: bool = False  # Only firstbite's own feeds give it, so a file may well lack it.
    is_declared: bool = False  # Only [features] names it. Its values travel in the raw table's `features`.

    @property
    def is_free_text(self) -> bool:
        return self.kind in ("id", "text", "list")

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "amount", "whole", "count", "score")

    @property
    def choices(self) -> str:
        return " or ".join(sorted({word for word in self.words.values() if word}))

    def meaning(self, word: str) -> str | None:
        """Our word for theirs: "" for one that means unknown, and None for one that we cannot read."""
        return (self.words[plain(word)] or "") if plain(word) in self.words else None


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: tuple[Column, ...]
    required: bool = False
    event_time: str | None = None  # Set on logs; the other tables are reference tables.
    features: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def with_features(self, names: Collection[str]) -> Table:
        """Adds the numeric columns that the settings declare as features."""
        ours = {column.name for column in self.columns}
        added = [
            Column(name, "number", descriptive=True, bounds=(-1e12, 1e12), is_declared=True)
            for name in sorted(set(names) - ours)
        ]
        return replace(self, columns=(*self.columns, *added), features=tuple(sorted(names)))

    @property
    def is_personal(self) -> bool:
        return any(column.name == "user_id" for column in self.columns)

    @property
    def placing(self) -> tuple[str, ...]:
        """The columns that say which city and day a row counts against."""
        return ("restaurant_id", self.event_time) if self.event_time else () if self.is_personal else ("city",)


_PLACE = (
    Column("lat", "number", descriptive=True, bounds=(-90, 90)),
    Column("lon", "number", descriptive=True, bounds=(-180, 180)),
)
_USER_OR_GUEST = Column("user_id", "id", required=True, may_be_empty=True)
_UPDATED = Column("updated_at", "time", descriptive=True)

CITIES = Table(
    "cities",
    (
        Column("city", required=True),
        Column("timezone", required=True),
        Column("launch_date", "date", required=True),
        Column("expected_daily_visits", "count", descriptive=True),
        _UPDATED,
    ),
    required=True,
)
RESTAURANTS = Table(
    "restaurants",
    (
        Column("restaurant_id", "id", required=True),
        Column("city", required=True),
        Column("name"),
        Column("area"),
        Column("cuisines", "list"),
        Column("price", "amount", descriptive=True),
        Column("diet", "word", words=RESTAURANT_DIETS),
        Column("menu_text"),
        Column("opening_hours"),
        *_PLACE,
        Column("delivery_km", "number"),
        Column("delivery_minutes", "number", descriptive=True),
        Column("listed_at", "time"),
        Column("closed_at", "time"),
        Column("chain"),
        Column("rating", "score", descriptive=True, bounds=(0, 10)),
        Column("rating_count", "count", descriptive=True),
        Column("active", "word", words=ACTIVE, aliases=("is_active",)),
        Column("deleted", "word", words=DELETED, aliases=("is_deleted", "_fivetran_deleted")),
        _UPDATED,
    ),
    required=True,
)
ORDERS = Table(
    "orders",
    (
        Column("order_id", "id", required=True),
        _USER_OR_GUEST,
        Column("restaurant_id", "id", required=True),
        Column("ordered_at", "time", required=True),
        Column("area"),
        *_PLACE,
        Column("status", "word", words=STATUSES),
        Column("rating", "number", descriptive=True, bounds=(0, 5)),
        Column("request_id", "id"),
        Column("updated_at", "time"),
    ),
    required=True,
    event_time="ordered_at",
)
USERS = Table(
    "users",
    (
        Column("user_id", "id", required=True),
        Column("city"),
        Column("signed_up_at", "time", descriptive=True),
        Column("area"),
        Column("diet", "word", words=USER_DIETS),
        Column("favourite_cuisines", "list"),
        Column("gender"),
        Column("birth_year", "whole", descriptive=True, bounds=(1900, 2100)),
        _UPDATED,
    ),
)
IMPRESSIONS = Table(
    "impressions",
    (
        Column("request_id", "id", required=True),
        Column("restaurant_id", "id", required=True),
        Column("shown_at", "time", required=True),
        Column("position", "whole", required=True, bounds=(1, 100_000)),
        Column("user_id", "id"),
        Column("area"),
        *_PLACE,
        Column("source"),
        Column("propensity", "number", descriptive=True, bounds=(0, 1)),
        Column("affinity", "number", descriptive=True, bounds=(0.01, 100), is_from_feeds=True),
        Column("candidates", "list"),
        Column("release_id"),
        Column("experiment"),
        Column("arm"),
        Column("shelf"),
    ),
    event_time="shown_at",
)
ACTIONS = Table(
    "actions",
    (
        _USER_OR_GUEST,
        Column("acted_at", "time", required=True),
        Column("kind", "word", required=True, words=ACTION_KINDS),
        Column("restaurant_id", "id"),
        Column("text"),
        Column("seconds", "number", descriptive=True),
    ),
    event_time="acted_at",
)
STARTER_LISTS = Table(
    "starter_lists",
    (
        Column("city", required=True),
        Column("area"),
        Column("meal"),
        Column("rank", "whole", bounds=(1, 100_000)),
        Column("restaurant"),
        Column("cuisine"),
        Column("dish"),
        Column("max_price", "amount"),
        Column("from", "date"),
        Column("until", "date"),
    ),
)
MENU_ITEMS = Table(
    "menu_items",
    (
        Column("restaurant_id", "id", required=True),
        Column("name", required=True),
        Column("price", "amount", descriptive=True),
        Column("diet", "word", descriptive=True, words=RESTAURANT_DIETS | {"egg": "non_veg"}),
    ),
)
CLOSURES = Table(
    "closures",
    (
        Column("restaurant_id", "id", required=True),
        Column("from", "time", required=True),
        Column("until", "time", required=True, may_be_empty=True),
    ),
)
IDENTITIES = Table(
    "identities",
    (
        Column("anonymous_id", "id", required=True),
        Column("user_id", "id", required=True),
        Column("linked_at", "time", descriptive=True),
    ),
)

# In this order each table is cleaned after the ones that it refers to.
TABLES = (CITIES, RESTAURANTS, MENU_ITEMS, CLOSURES, USERS, IDENTITIES, ORDERS, IMPRESSIONS, ACTIONS, STARTER_LISTS)
_COMPANIONS = {"restaurants": (MENU_ITEMS, CLOSURES), "users": (IDENTITIES,)}


def with_companions(tables: Sequence[Table]) -> list[Table]:
    """Adds the tables without which these would be incomplete."""
    return list({part.name: part for table in tables for part in (table, *_COMPANIONS.get(table.name, ()))}.values())
