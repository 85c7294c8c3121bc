"""The feed preview, the list of restaurants, and each restaurant's page with block and unblock."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Form, HTTPException, Query, Response
from pydantic import BaseModel, Field

from firstbite.client.release import Release
from firstbite.console import history
from firstbite.console.context import Context, link, paged
from firstbite.console.restaurants import Tally, opening_hours
from firstbite.console.sheets import tidy
from firstbite.console.state import exclusively
from firstbite.console.wording import parse_day
from firstbite.errors import FirstbiteError, UsageError
from firstbite.store.city_log import CityLog
from firstbite.store.formats import Restaurant

router = APIRouter()
_TOP = 10


class Customer(BaseModel):
    """Who is looking at the feed, where and when."""

    area: str | None = Field(None, max_length=200)
    day: str = ""
    at: time = time(13)
    diet: Literal["", "veg", "non_veg"] = ""
    likes: str = Field("", max_length=200)
    searched: str = Field("", max_length=200)
    ordered: str = Field("", max_length=200)
    top: int = Field(_TOP, ge=1, le=100)

    def in_city(self, release: Release, area: str | None) -> Customer:
        """Fills in what was not chosen."""
        chosen = (area or "") if self.area is None else self.area
        return self.model_copy(update={"area": chosen, "day": self.day or str(release.market.day_served)})

    def request(self, context: Context) -> dict[str, Any]:
        ordered = context.backend.directory(context.city).search(self.ordered) if self.ordered else []
        if self.ordered and not ordered:
            raise UsageError(f"No restaurant here is called {self.ordered}.")
        meant = [match for match in ordered if match.restaurant_id == self.ordered] or ordered
        return {
            "request_id": "preview",
            "city": context.city,
            "at": datetime.combine(parse_day(self.day, "The day"), self.at),
            "area": self.area,
            "diet": self.diet,
            "favourite_cuisines": [self.likes] if self.likes else [],
            "recent_searches": [self.searched] if self.searched else [],
            "recent_orders": [match.restaurant_id for match in meant[:1]],
        }


@router.get("/preview")
def preview(context: Context, customer: Annotated[Customer, Query()]) -> Response:
    backend, error, items = context.backend, None, []
    if not (release := backend.release(context.city)):
        return context.city_page("preview.html", release=None)
    customer = customer.in_city(release, next(iter(release.market.area_names[1:]), None))
    try:
        items = backend.client.feed(customer.request(context), customer.top)["items"]
    except UsageError as wrong:
        error = str(wrong)
    directory = backend.directory(context.city)
    return context.city_page(
        "preview.html",
        release=release,
        customer=customer,
        cuisines=directory.cuisines,
        cards=[(item, directory.by_id[item["restaurant_id"]]) for item in items],
        error=error,
    )


@router.get("/restaurants")
def restaurants(context: Context, q: str = "", show: str = "all", page: int = 1) -> Response:
    backend, city = context.backend, context.city
    directory, trade, entry, release = (
        backend.directory(city),
        backend.trade(city),
        backend.entry(city),
        backend.release(city),
    )
    blocked, newcomers = set(entry.blocked if entry else ()), release.explorer.newcomers if release else {}
    total = trade.total if trade else lambda _: Tally(None, 0)
    filters: dict[str, Callable[[str], object]] = {
        "new": newcomers.__contains__,
        "paused": lambda key: key in newcomers and newcomers[key].state == "paused",
        "blocked": blocked.__contains__,
        "unsold": lambda key: total(key).views and not total(key).orders,
        "waiting": lambda key: key not in directory.live_ids,
    }
    matches = directory.search(q[:200])
    if show == "blocked":  # It may have left the export since.
        gone = sorted(blocked - directory.by_id.keys())
        matches += [Restaurant(restaurant_id=key, listed_at=entry.at) for key in gone if entry and q in key]
    if show in filters:
        matches = [match for match in matches if filters[show](match.restaurant_id)]
    if trade and not q:
        matches.sort(key=lambda match: (-(tally := total(match.restaurant_id)).orders, -(tally.views or 0)))
    listed = backend.listed(city)
    return context.city_page(
        "restaurants.html",
        q=q,
        show=show,
        page=paged(matches, page),
        directory=directory,
        trade=trade,
        blocked=blocked,
        newcomers=newcomers,
        fault=listed if isinstance(listed, FirstbiteError) else None,
    )


@router.get("/restaurant")
def restaurant(context: Context, customer: Annotated[Customer, Query()]) -> Response:
    backend, city, key = context.backend, context.city, context.request.query_params.get("id", "")
    directory, trade, entry, release = (
        backend.directory(city),
        backend.trade(city),
        backend.entry(city),
        backend.release(city),
    )
    listing, reasons = _listing(context, key), []
    if release and key in directory.live_ids:
        customer = customer.in_city(release, listing.area)
        try:
            request = customer.request(context)
            shown = [item["restaurant_id"] for item in backend.client.feed(request, customer.top)["items"]]
            verdict = f"Yes: it is number {shown.index(key) + 1} in" if key in shown else "No: it is not in"
            reasons = [
                f"{verdict} this customer's first {customer.top}.",
                *backend.client.explain(request, key, customer.top),
            ]
        except UsageError as wrong:
            reasons = [str(wrong)]
    return context.city_page(
        "restaurant.html",
        restaurant=listing,
        zone=ZoneInfo(plan.timezone if (plan := backend.calendar().get(city)) else "UTC"),
        hours=list(opening_hours(listing)),
        directory=directory,
        cuisines=directory.cuisines,
        trade=trade,
        entry=entry,
        release=release,
        blocked=entry.blocked if entry else (),
        newcomers=release.explorer.newcomers if release else {},
        customer=customer,
        reasons=reasons,
        events=[event for event in history.recent_events(backend.store, [city], 100) if event.restaurant_id == key][:5],
    )


@router.post("/restaurant/{change}")
def block_or_unblock(
    context: Context, change: Literal["block", "unblock"], id: str, reason: Annotated[str, Form(max_length=500)] = ""
) -> Response:
    backend, name = context.backend, _listing(context, id).name or id
    with exclusively(backend.store):
        log = CityLog(backend.store, context.city)
        if (id in log.current().blocked) != (change == "block"):
            log.block(id) if change == "block" else log.unblock(id)
            details: dict[str, Any] = {"reason": tidy(reason), "restaurant_id": id, "log_number": log.read().number}
            history.record(backend.store, context.user, context.city, f"{change.capitalize()}ed {name}", **details)
    with suppress(FirstbiteError):
        backend.client.refresh()
    notice = f"{name} is blocked, and out of every feed." if change == "block" else f"{name} is no longer blocked."
    is_known = id in backend.directory(context.city).by_id
    return context.done(
        notice, link("/restaurant" if is_known else "/restaurants", city=context.city, id=is_known and id)
    )


def _listing(context: Context, restaurant_id: str) -> Restaurant:
    if listing := context.backend.directory(context.city).by_id.get(restaurant_id):
        return listing
    if (entry := context.backend.entry(context.city)) and restaurant_id in entry.blocked:
        return Restaurant(restaurant_id=restaurant_id, listed_at=entry.at)
    raise HTTPException(404, f"{context.city} has no restaurant with that id. It may have left the export.")
