"""A city's releases, what each changed, and rollback and resume."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Response

from firstbite.console import history
from firstbite.console.backend import successions
from firstbite.console.context import Context, link
from firstbite.console.sheets import tidy
from firstbite.console.state import exclusively
from firstbite.console.wording import long_date
from firstbite.errors import FirstbiteError, NotReadyError
from firstbite.store.city_log import CityLog, fallbacks, newest_first

router = APIRouter()
_FIGURES = {
    "restaurants": "Restaurants",
    "orders": "Orders counted",
    "views": "Views counted",
    "customers": "Customers in the last four weeks",
    "median_price": "Typical price",
    "launch_date": "Launch date",
    "timezone": "Time zone",
}
_SETTINGS = {
    "model": "The model that orders the feed was trained again.",
    "exploration": "The plan for new restaurants changed.",
    "meals": "The hours of the meals changed.",
}


@router.get("/releases")
def releases(context: Context) -> Response:
    entry = context.backend.entry(context.city)
    kept, behind = (newest_first(entry.releases), fallbacks(entry)) if entry else ([], [])
    return context.city_page("releases.html", entry=entry, releases=kept, previous=next(iter(behind), None))


@router.get("/release")
def release(context: Context, id: str) -> Response:
    entry = context.backend.entry(context.city)
    pairs = {new.release_id: (old, new) for old, new in (successions(entry) if entry else ())}
    if id not in pairs:
        raise HTTPException(404, "That release is no longer kept.")
    old, new = pairs[id]
    diff = context.backend.changes(old, new) if old else None
    return context.city_page(
        "release.html",
        entry=entry,
        new=new,
        old=old,
        diff=diff,
        summary=list(_sentences(diff["changes"])) if diff else [],
        directory=context.backend.directory(context.city),
    )


@router.post("/releases/{change}")
def roll_back_or_resume(
    context: Context,
    change: Literal["rollback", "resume"],
    live: Annotated[str, Form()],
    reason: Annotated[str, Form(max_length=500)] = "",
) -> Response:
    backend = context.backend
    with exclusively(backend.store):
        log = CityLog(backend.store, context.city)
        # Two people who roll back the same bad release must not go back by two.
        if (before := log.current()).live.release_id != live or (change == "resume" and not before.held):
            raise NotReadyError("The live release changed after you opened the page, so nothing was done. Look again.")
        day = long_date((log.rollback() if change == "rollback" else log.resume()).live.date)
        text = f"Rolled back to the release of {day}" if change == "rollback" else f"Resumed, with the release of {day}"
        history.record(
            backend.store, context.user, context.city, text, reason=tidy(reason), log_number=log.read().number
        )
    with suppress(FirstbiteError):
        backend.client.refresh()
    return context.done(f"{text}.", link("/releases", city=context.city))


def _sentences(changes: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, change in changes.items():
        if name in _SETTINGS:
            yield _SETTINGS[name]
        elif name in _FIGURES:
            old, new = (f"{v:,.0f}" if isinstance(v, int | float) else v or "unknown" for v in change.values())
            yield f"{_FIGURES[name]}: from {old} to {new}."
