"""Who did what, in all cities or in one."""

from typing import Annotated
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Response

from firstbite.console.context import PAGE_SIZE, Context, download
from firstbite.console.history import BACKUPS, recent_events
from firstbite.console.state import FOLDER
from firstbite.store.files import city_key

router = APIRouter()


@router.get("/history")
def history(context: Context, city: str = "", page: Annotated[int, Query(ge=1, le=1_000)] = 1) -> Response:
    backend = context.backend
    recorded = map(unquote, backend.store.names(f"{FOLDER}/history"))  # Some may have left the calendar.
    cities = [context.city] if city else {city_key(name): name for name in (*recorded, *backend.city_names())}.values()
    events = recent_events(backend.store, cities, page * PAGE_SIZE + 1)[(page - 1) * PAGE_SIZE :]
    zones = {name: ZoneInfo(plan.timezone) for name, plan in backend.calendar().items()}
    answer = context.city_page if city else context.page
    return answer("history.html", events=events[:PAGE_SIZE], has_more=len(events) > PAGE_SIZE, number=page, zones=zones)


@router.get("/history/backup")
def backup(context: Context, path: Annotated[str, Query(pattern=r"^[\w-]+/[\w%~-][\w%.~-]*$")]) -> Response:
    return download(context.backend.store.read(f"{BACKUPS}/{path}"), unquote(path.partition("/")[2]))
