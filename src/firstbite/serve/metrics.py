"""The service's Prometheus metrics. Counts add up over all workers; releases are those of the worker that answers."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from firstbite.store.formats import Manifest

# Any other path is counted as "other", so that a caller's text never becomes a label.
_PATHS = ("/v1/feed", "/v1/home", "/v1/events", "/healthz", "/metrics", "/openapi.json")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_REQUESTS = Counter("firstbite_http_requests", "Requests answered.", ["path", "status"])
_SECONDS = Histogram("firstbite_http_request_seconds", "Time taken to answer.", ["path"], buckets=_BUCKETS)
DEGRADED = Counter("firstbite_degraded_answers", "Feeds and home screens ranked without the user's stored data.")
LOGGED_ROWS = Counter("firstbite_logged_rows", "Rows acknowledged by /v1/events, retries included.", ["table"])


def count(path: str, status: int, seconds: float) -> None:
    path = path if path in _PATHS else "other"
    _REQUESTS.labels(path, status).inc()
    _SECONDS.labels(path).observe(seconds)


def exposition(manifests: Iterable[Manifest]) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_ReleaseAges(manifests))
    return generate_latest(registry)


class _ReleaseAges(Collector):
    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._manifests = manifests

    def collect(self) -> Iterator[Metric]:
        ages = GaugeMetricFamily(
            "firstbite_served_release_age_seconds", "Time since the end of the release's day.", labels=["city"]
        )
        for manifest in self._manifests:
            ended = datetime.combine(manifest.date + timedelta(1), time(), ZoneInfo(manifest.city.timezone))
            ages.add_metric([manifest.city.name], (datetime.now(UTC) - ended).total_seconds())
        yield ages
