"""How each log is cleaned: its queries, the tables that they leave, and how far from a day they look."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Protocol

from firstbite.engines import Engine
from firstbite.ingest.tables import ACTIONS, IMPRESSIONS, ORDERS, Table
from firstbite.ingest.values import raw_schema

_DAY = timedelta(days=1)
_REPEATS = timedelta(hours=24)  # As in sql/daily/repeated_impressions.sql.
_CLOCK_CHANGE = timedelta(hours=2)
_FURTHEST_ZONE = timedelta(hours=14)
EVER = date(1800, 1, 1), date(9500, 1, 1)


class RawSplit(Protocol):
    """Some rows of a log, from the export or from the lake."""

    @property
    def key(self) -> str: ...

    def chunks(self) -> Iterator[bytes]: ...


@dataclass(frozen=True)
class Log:
    table: Table
    facts: tuple[str, ...]  # Small tables with a `day`, which are stored with it.
    build: Callable[[Engine], None]
    reach: Callable[[timedelta], tuple[timedelta, timedelta]]  # Before and after a day, for an attribution window.
    looked_up: str = ""  # The columns that the impressions look up in it.
    looks_up: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def tables(self) -> tuple[str, ...]:
        return self.name, f"row_statuses_of_{self.name}", *self.facts

    def days_around(self, window: timedelta) -> list[timedelta]:
        """Returns how far from a day each of the days lies whose rows bear on it."""
        before, after = self.reach(window)
        return [timedelta(n) for n in range(-before // _DAY, 1 - (-after // _DAY))]

    def clean(
        self, engine: Engine, file_splits: Sequence[RawSplit], first: date, last: date, window: timedelta
    ) -> None:
        """Leaves `tables` in the engine. They are right for each day from first to last whose splits are all given."""
        start, end = datetime.combine(first, time()), datetime.combine(last + _DAY, time())
        before, after = self.reach(window)
        engine.parameters |= {"from_day": first, "to_day": last}
        engine.parameters |= {"read_from": start - window - _CLOCK_CHANGE, "read_until": end + window + _CLOCK_CHANGE}
        engine.load(f"typed_{self.name}", raw_schema(self.table), _chunks, file_splits, size=math.inf)
        bounds = f"TIMESTAMP '{start - before - _FURTHEST_ZONE}' AND TIMESTAMP '{end + after + _FURTHEST_ZONE}'"
        moment, names = self.table.event_time, raw_schema(self.table).names
        # What a guest did before signing in counts for their account.
        columns = (
            "coalesce(l.user_id, t.user_id) AS user_id" if name == "user_id" else f't."{name}"' for name in names
        )
        engine.view(
            f"raw_{self.name}",
            f"""
            SELECT {", ".join(columns)} FROM typed_{self.name} AS t
            LEFT JOIN identities AS l ON t.user_id = l.anonymous_id
            WHERE t.{moment} IS NULL OR t.{moment} BETWEEN {bounds}
            """,
        )
        self.build(engine)
        engine.view("checked_rows", f"SELECT * FROM checked_{self.name}")
        engine.build("daily/row_statuses", as_view=True)
        engine.table(f"row_statuses_of_{self.name}", "SELECT * FROM row_statuses")


def _chunks(file_split: RawSplit) -> Iterator[bytes]:
    return file_split.chunks()


def _kept(table: Table, *added: str) -> str:
    columns = ", ".join(f'"{name}"' for name in (*(column.name for column in table.columns), *added))
    return f"SELECT {columns} FROM checked_{table.name} WHERE row_status = 'kept'"


def _build_orders(engine: Engine) -> None:
    engine.build("clean/repeated_orders", "clean/unmarked_hours")
    engine.build("clean/placed_orders", as_view=True)
    engine.build("clean/order_copies", "clean/checked_orders")
    engine.view("orders", _kept(ORDERS, "city", "local_at", "day", "meal"))


def _build_actions(engine: Engine) -> None:
    engine.build("clean/checked_actions")
    engine.view("actions", _kept(ACTIONS, "city", "day"))


def _build_impressions(engine: Engine) -> None:
    engine.build("daily/repeated_impressions", "daily/checked_impressions")
    engine.view("cards", _kept(IMPRESSIONS, "local_at", "meal", "city", "day"))
    engine.build("daily/attributions", "daily/taps", "daily/visits", "daily/viewer_hours")
    engine.build("daily/impressions", as_view=True)  # Holding its wide rows costs more than joining them twice.
    engine.build("daily/views")


# In this order each is cleaned after those that it looks up.
LOGS = (
    Log(
        ORDERS,
        ("unmarked_hours",),
        _build_orders,
        lambda _: (timedelta(), timedelta()),
        "city, order_id, user_id, restaurant_id, ordered_at, status, request_id",
    ),
    # A search takes its user's time zone, which the index does not know.
    Log(ACTIONS, (), _build_actions, lambda _: (_DAY, _DAY), "user_id, restaurant_id, acted_at, kind"),
    Log(
        IMPRESSIONS,
        ("attributions", "taps", "viewer_hours", "views", "visits"),
        _build_impressions,
        lambda window: (window + _CLOCK_CHANGE + _REPEATS, window + _CLOCK_CHANGE),
        looks_up=("orders", "actions"),
    ),
)
