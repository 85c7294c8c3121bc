"""Each city's status as Prometheus gauges."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from firstbite.store.status import end_of

_GAUGES = {
    "release_live": "1 if the city has a live release.",
    "release_age_seconds": "The time since the end of the live release's day.",
    "release_stale": "1 if that is over the limit.",
    "release_damaged": "1 if the city's log or live release cannot be read.",
    "release_held": "1 if the city was rolled back and has not been resumed.",
    "model_age_seconds": "The time since the end of the live model's last day.",
    "model_stale": "1 if that is over the limit.",
    "night_blocked": "1 if the last night failed, was blocked or is waiting for its input.",
    "exploration_share": "The share for the day that the live release serves.",
    "blocked_restaurants": "The restaurants that were taken out of all feeds by hand.",
    "alarms": "The problems for which `firstbite status` exits 3.",
    "problems": "The alarms, and the last night's failures and warnings.",
}


def as_prometheus(cities: Mapping[str, Mapping[str, Any]], now: datetime) -> str:
    registry = CollectorRegistry()
    gauges = {name: Gauge(f"firstbite_{name}", text, ["city"], registry=registry) for name, text in _GAUGES.items()}
    for city, status in cities.items():
        for name, value in _values(status, now):
            gauges[name].labels(city=city).set(value)
    return generate_latest(registry).decode()


def _values(status: Mapping[str, Any], now: datetime) -> Iterator[tuple[str, float]]:
    """What is not known is left out, and is never 0."""
    yield from ((name, len(status[name])) for name in ("alarms", "problems"))
    yield "release_live", bool(status["release_id"])
    yield "release_damaged", "damaged" in status["alarm_kinds"]
    if status["last_night"]:
        yield "night_blocked", bool(status["last_night"]["reasons"])
    for name, day in ("release", status["date"]), ("model", status.get("model_date")):
        if day:
            yield (
                f"{name}_age_seconds",
                round((now - end_of(date.fromisoformat(day), status["timezone"])).total_seconds()),
            )
            yield f"{name}_stale", f"stale_{name}" in status["alarm_kinds"]
    if status["release_id"]:
        yield "release_held", status["held"]
        yield "blocked_restaurants", len(status["blocked_restaurants"])
    if status["exploration_share"] is not None:
        yield "exploration_share", status["exploration_share"]
