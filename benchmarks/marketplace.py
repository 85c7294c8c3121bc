"""Writes a large made-up marketplace, a file a day, for timing. Only its size and skew mean anything.

Half of everything is in one city. One chain has 5% of the restaurants, and one account makes 1% of the visits.
The dice have a million sides, so no more users than that ever visit.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

LAST_DAY = date(2027, 3, 20)
_MACROS = """
CREATE MACRO dice(key, salt) AS (hash(key, salt) % 1000003) / 1000003;
CREATE MACRO pick(choices, key, salt) AS choices[1 + floor(dice(key, salt) * len(choices))::INT];
"""


@dataclass(frozen=True)
class Marketplace:
    orders: int  # And ten impressions for each.
    days: int = 90
    cities: int = 5
    restaurants: int = 420  # In an ordinary city.
    has_huge_city: bool = True
    orders_a_user: int = 10
    suffix: str = "parquet"

    def write(self, folder: Path, through: date = LAST_DAY) -> Path:
        """Leaves the files that are there already, so that a later `through` adds only its days."""
        database = duckdb.connect().execute(_MACROS)
        self._reference_tables(database)
        days = [LAST_DAY - timedelta(back) for back in range(self.days - 1, (LAST_DAY - through).days - 1, -1)]
        queries = {name: f"FROM {name}" for name in ("cities", "restaurants")}
        queries["users"] = "SELECT * EXCLUDE (n, town, lat, lon) FROM users"
        for day in days:
            queries |= {f"orders/{day}": self._orders(day), f"impressions/{day}": self._cards(day)}
        for name, query in queries.items():
            if not (path := folder / f"{name}.{self.suffix}").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                database.execute(f"COPY ({query}) TO '{path}'")
        return folder

    def _size(self, town: str) -> str:
        return f"({self.restaurants} * if({self.has_huge_city} AND {town} = 0, 4, 1))"

    def _reference_tables(self, database: duckdb.DuckDBPyConnection) -> None:
        huge = 0.5 if self.has_huge_city else 0
        database.execute(f"""
            CREATE TABLE cities AS SELECT 'City ' || n AS city, 'Asia/Kolkata' AS timezone,
                DATE '2026-01-05' AS launch_date FROM range({self.cities}) AS t(n);
            CREATE TABLE restaurants AS
            SELECT 'r' || town || '-' || n AS restaurant_id, 'City ' || town AS city,
                if(n % 20 = 0, 'The Chain', 'Place ' || n) AS name, 'Area ' || n % 12 AS area,
                pick(['Biryani', 'Pizza', 'Odia', 'Chinese', 'Sweets', 'Cafe', 'Rolls'], (town, n), 1) AS cuisines,
                (100 + 400 * dice((town, n), 2))::INT AS price, pick(['veg', 'mixed', 'non_veg'], (town, n), 3) AS diet,
                20 + n % 12 // 4 * 0.03 + 0.02 * dice((town, n), 4) AS lat,
                85 + n % 4 * 0.03 + 0.02 * dice((town, n), 5) AS lon,
                if(n % 25 = 24, DATE '{LAST_DAY}' - 20, DATE '2026-01-05') AS listed_at
            FROM range({self.cities}) AS t(town), range({4 * self.restaurants}) AS r(n) WHERE n < {self._size("town")};
            CREATE TABLE users AS
            SELECT n, if(dice(n, 1) < {huge}, 0, floor(dice(n, 2) * {self.cities}))::INT AS town, 'u' || n AS user_id,
                'City ' || town AS city, 'Area ' || n % 12 AS area, if(dice(n, 3) < 0.2, 'veg', NULL) AS diet,
                round(20 + n % 12 // 4 * 0.03 + 0.02 * dice(n, 4), 5) AS lat,
                round(85 + n % 4 * 0.03 + 0.02 * dice(n, 5), 5) AS lon
            FROM range({self.orders // self.orders_a_user}) AS t(n)
        """)

    def _visits(self, day: date) -> str:
        """With ten cards each, of which the first few are the user's favourites."""
        count, users = self.orders // self.days, self.orders // self.orders_a_user
        first, size = (day - LAST_DAY).days * count + self.orders, self._size("town")
        return f"""
            SELECT v, 'q' || v AS request_id, user_id, area, lat, lon, position,
                TIMESTAMP '{day}' + to_seconds(floor(3600 * (
                    pick([8, 9, 11, 12, 13, 13, 14, 17, 18, 19, 20, 20, 21, 22], v, 1) + dice(v, 2)
                ))) AS shown_at,
                'r' || town || '-' || (
                    floor(dice(if(dice(v, 3) < 0.4, n, v), 6) ** 2 * {size})::INT // 12 * 12 + n % 12 + 12 * position
                ) % {size} AS restaurant_id
            FROM range({first}, {first + count}) AS t(v)
            JOIN users ON n = if(dice(v, 4) < 0.01, 0, floor(dice(v, 5) ** 1.5 * {users}))
            CROSS JOIN range(1, 11) AS p(position)
        """

    def _cards(self, day: date) -> str:
        return f"SELECT * EXCLUDE (v), 'popular' AS source, 1.0::DOUBLE AS propensity FROM ({self._visits(day)})"

    def _orders(self, day: date) -> str:
        """Two in five follow a view. The others come before it."""
        return f"""
            SELECT 'o' || v AS order_id, user_id, restaurant_id, area, lat, lon,
                shown_at + if(dice(v, 7) < 0.4, INTERVAL 5 MINUTE, -INTERVAL 90 MINUTE) AS ordered_at,
                if(dice(v, 7) < 0.4, request_id, NULL) AS request_id,
                if(dice(v, 8) < 0.03, 'cancelled', 'delivered') AS status,
                if(dice(v, 9) < 0.3, 3 + v % 3, NULL) AS rating
            FROM ({self._visits(day)}) WHERE position = 1 + floor(10 * dice(v, 10) ** 2)
        """
