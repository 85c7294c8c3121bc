"""One worker's routes: the client behind FastAPI."""

import gc
import multiprocessing
import signal
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import to_json
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from firstbite.client import MAX_TOP, Client
from firstbite.errors import NotReadyError, UsageError
from firstbite.features.request import Request
from firstbite.serve import metrics
from firstbite.serve.event_log import EventLog
from firstbite.serve.gateway import Gateway
from firstbite.serve.group_commit import GroupCommit
from firstbite.serve.problems import answer_failures
from firstbite.serve.receipts import Receipts
from firstbite.serve.schemas import MAX_BODY_BYTES, Events, Feed, Health, Home, Logged, Problem
from firstbite.serve.server import ServeOptions
from firstbite.serve.turns import Turns
from firstbite.serve.watcher import Watcher, repeat
from firstbite.store.locations import open_files

Top = Annotated[int, Query(ge=1, le=MAX_TOP, description="The length of a feed.")]
Explore = Annotated[bool, Query(description="False switches off exploration and the random slice.")]


def create_app(options: ServeOptions, receipt_key: bytes | None) -> FastAPI:
    """Returns once the releases are loaded."""
    app = FastAPI(
        title="firstbite",
        version="1",
        summary="Personal feeds from a store's live releases.",
        docs_url=None,  # Those pages load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={
            "4XX": {"model": Problem, "description": "The request is refused. Sending it again will not help."},
            503: {"model": Problem, "description": "The store or the log is away. Try again."},
        },
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)  # For a body of no stated length.
    app.add_middleware(Gateway, token=options.token)
    answer_failures(app)

    client = Client(options.store, personal=options.personal, cache_mb=options.cache_mb, preload=True)
    watcher = Watcher(client, open_files(options.store))
    receipts = Receipts(receipt_key) if receipt_key else None
    _add_feeds(app, client, watcher, receipts)
    _add_events(app, receipts, GroupCommit(EventLog(open_files(options.log))) if options.log else None)
    _add_probes(app, watcher)
    if options.token:
        _declare_token(app.openapi())

    watcher.start()
    repeat(_stop_if_orphaned, 0.5)
    gc.freeze()  # Searching the libraries' objects for garbage would stall a feed now and then.
    return app


def _add_feeds(app: FastAPI, client: Client, watcher: Watcher, receipts: Receipts | None) -> None:
    # A city that is not loaded is looked up in the store. If that hangs, the others' feeds must not queue behind it.
    loaded, not_loaded = Turns(), Turns()

    async def answer(request: Request, rank: Callable[[], dict[str, Any]]) -> Response:
        def work() -> bytes:
            try:
                timezone = client.release(request.city).manifest.city.timezone
            except UsageError as error:
                raise UsageError(f"city: {error}") from None
            ranked = rank()
            if ranked.get("degraded"):
                metrics.DEGRADED.inc()
            if receipts:
                for feed in ranked.get("shelves", [ranked]):
                    feed["receipt"] = receipts.issue(client.impressions(request, feed), timezone)
            return to_json(ranked)

        turns = loaded if watcher.has_loaded(request.city) else not_loaded
        return Response(await turns.run(work), media_type="application/json")

    @app.post("/v1/feed", response_model=Feed, operation_id="feed")
    async def feed(request: Request, top: Top = 10, explore: Explore = True) -> Response:
        """Ranks one feed. The same request gives the same feed."""
        return await answer(request, lambda: client.feed(request, top, explore=explore))

    @app.post("/v1/home", response_model=Home, operation_id="home")
    async def home(request: Request, top: Top = 10, explore: Explore = True) -> Response:
        """Ranks a feed for each of the request's shelves, with no restaurant twice."""
        return await answer(request, lambda: client.home(request, top, explore=explore))


def _add_events(app: FastAPI, receipts: Receipts | None, log: GroupCommit | None) -> None:
    turns = Turns()

    @app.post("/v1/events", operation_id="events")
    async def events(events: Events) -> Logged:
        """Logs the cards that were seen, and what users did. They are durable once it answers. A retry counts once."""
        if receipts is None or log is None:
            raise HTTPException(409, "This service keeps no log. Start it with --log and the night's input folder.")
        rows = {
            "impressions": await turns.run(lambda: receipts.redeem(events.seen)),
            "actions": [action.model_dump() for action in events.actions],
        }
        await log.append(rows)
        for table, logged in rows.items():
            metrics.LOGGED_ROWS.labels(table).inc(len(logged))
        return Logged(impressions=len(rows["impressions"]), actions=len(rows["actions"]))


def _add_probes(app: FastAPI, watcher: Watcher) -> None:
    @app.get("/healthz", operation_id="health")
    async def health() -> Health:
        """Succeeds while any city can be served, also when the store is away."""
        if not (manifests := watcher.manifests()):
            raise NotReadyError("No release could be loaded. The service's log says why.")
        return Health(releases={manifest.city.name: manifest.release_id for manifest in manifests})

    @app.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}, operation_id="metrics"
    )
    def prometheus() -> Response:
        """Latency, errors and the age of each release, for Prometheus."""
        return Response(metrics.exposition(watcher.manifests()), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _declare_token(schema: dict[str, Any]) -> None:
    """The gateway checks the token ahead of the routes, so FastAPI does not know of it."""
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    schema["paths"]["/healthz"]["get"]["security"] = []


def _stop_if_orphaned() -> None:
    """A worker that outlived a killed parent would hold the port against the next start."""
    if (parent := multiprocessing.parent_process()) and not parent.is_alive():
        signal.raise_signal(signal.SIGTERM)
