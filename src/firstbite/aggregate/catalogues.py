"""The clean calendar and restaurants, in the form that releases carry."""

import json
from datetime import UTC

from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.ingest.hours import parse_hours
from firstbite.store.formats import City, Restaurant


def clean_cities(engine: Engine, settings: Settings) -> dict[str, City]:
    return {
        row["city"]: City(
            name=row["city"],
            timezone=row["timezone"],
            launch_date=row["launch_date"],
            meals=settings.meals,
            exploration=settings.exploration_in(row["city"]),
        )
        for row in engine.rows("SELECT * FROM cities ORDER BY city")
    }


def clean_restaurants(engine: Engine) -> dict[str, list[Restaurant]]:
    """By city, in order of id."""
    by_city: dict[str, list[Restaurant]] = {row["city"]: [] for row in engine.rows("SELECT city FROM cities")}
    for row in engine.rows("SELECT * FROM restaurants WHERE NOT is_delisted ORDER BY restaurant_id"):
        row["cuisines"] = list(dict.fromkeys(row["cuisines"].split(","))) if row["cuisines"] else []
        row["open_minutes"] = parse_hours(row["opening_hours"]) if row["opening_hours"] else None
        row["features"] = json.loads(row["features"] or "{}")
        for moment in ("listed_at", "closed_at"):
            row[moment] = row[moment] and row[moment].replace(tzinfo=UTC)
        by_city[row["city"]].append(Restaurant.model_validate(row))
    return by_city
