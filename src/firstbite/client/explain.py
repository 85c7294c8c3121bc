"""Answers, in plain words, why a restaurant is or is not in a feed."""

from datetime import datetime
from itertools import islice

import numpy as np

from firstbite.client.city import Serving
from firstbite.client.feed import Screen
from firstbite.features.arrays import kilometres
from firstbite.features.request import Request
from firstbite.features.shortlist import rules
from firstbite.store.restaurants import identify
from firstbite.words import did_you_mean

_DEPTH = 500
_SHELF_HOLDS = {
    "feed": "what the release ranks",
    "popular": "what the release ranks",
    "order_again": "places where an order of this user's went well",
    "new_here": "new restaurants whose exploration is not paused",
    "similar": "other chains' restaurants that share a cuisine or customers with similar_to",
}


def explain(serving: Serving, request: Request, wanted: str, top: int) -> list[str]:
    release, market, catalogue = serving.release, serving.release.market, serving.release.market.catalogue
    restaurant_id = identify(wanted, catalogue.restaurants)
    if restaurant_id is None:
        hint = did_you_mean(wanted, [restaurant.name for restaurant in catalogue.restaurants if restaurant.name])
        return [
            f"{wanted} is not in the live release.{hint} It may have closed, or been missing from that night's input."
        ]
    place = catalogue.index[restaurant_id]
    screen = Screen(release, request, serving.removals)
    listing, batch = catalogue.restaurants[place], screen.batch
    name = f"{listing.name} ({listing.restaurant_id})" if listing.name else listing.restaurant_id
    km = kilometres(batch.point, catalogue.point)[0]
    met = rules(market, batch)
    met |= {name: is_met[None] for name, is_met in release.filters.rules(request.filters).items()}
    met["unseen"] = ~catalogue.mask(request.shown)[None]

    def local(moment: datetime | None) -> str:
        return f"{moment.astimezone(catalogue.zone):%d %B %Y, %H:%M}" if moment else ""

    reasons = {
        "listed": f"It is not listed until {local(listing.listed_at)}.",
        "trading": f"It closed on {local(listing.closed_at)}.",
        "open": f"It is shut on {batch.local_times[0]:%A at %H:%M}.",
        "in_range": f"It is {km[place]:.1f} km away, and delivers only {catalogue.range_km[place]:g} km.",
        "diet": "It is non_veg, and this user is veg.",
        "candidate": "It is not among the request's candidates.",
        "cuisines": "It serves none of the filter's cuisines.",
        "max_price": "Its price is unknown."
        if listing.price is None
        else f"Its price, {listing.price:g}, is over max_price.",
        "pure_veg": "The filter is pure_veg, and its diet is not veg.",
        "exclude": "The filter excludes it.",
        "unseen": "This visit has shown it already.",
    }
    broken = [reasons[rule] for rule, grid in met.items() if not grid[0, place]]
    if place in serving.removals.at(batch.at[0]):
        since, until = serving.removals.span(place, batch.at[0])
        if since == -np.inf:
            broken.append("It is blocked; `firstbite unblock` lets it back.")
        elif until == np.inf:
            broken.append("It has closed, or has left the restaurants table.")
        else:
            broken.append(f"It is closed for now, until {local(datetime.fromtimestamp(until, catalogue.zone))}.")
    if broken:
        return [f"{name} cannot be shown.", *broken]

    ranking = screen.ranking(request.shelf).after(screen.shown)
    if not ranking.allowed[place]:
        return [f"{name} may be shown, but the {request.shelf} shelf holds only {_SHELF_HOLDS[request.shelf]}."]
    deep = list(islice(ranking.cards(), max(top, _DEPTH)))
    shown = deep[:top]
    if place in shown:
        return [f"{name} is shown: it ranks {shown.index(place) + 1} on merit."]
    standing = f"{deep.index(place) + 1}" if place in deep else f"below {_DEPTH}"
    lines = [f"{name} may be shown, but ranks {standing} of {ranking.allowed.sum()}, and the feed holds {top}."]
    if batch.is_veg[0] and listing.diet is None:
        return [*lines, "Its diet is unknown, so for a veg user it comes after all the others. Fill in its diet."]
    if listing.has_unreadable_hours:
        return [*lines, "Its opening hours could not be read, so it comes after all that are known to be open."]
    if place in islice(ranking, top):
        return [*lines, "Its score would put it in, but a feed has at most two branches of a chain in ten cards."]
    if not np.isnan(km[[place, *shown]]).any():
        lines.append(f"It is {km[place]:.1f} km away; those shown are typically {np.median(km[shown]):.1f} km away.")
    customers = np.expm1(market.stats["customers"])
    lines.append(
        f"It has had {customers[place]:.0f} customers; those shown typically {np.median(customers[shown]):.0f}."
    )
    if request.shelf != "feed":
        return lines
    newcomer = screen.treatment.explorer.newcomers.get(listing.restaurant_id)
    if newcomer is None:
        return [*lines, "It is no longer new, so it gets no exploration slots."]
    if newcomer.state == "paused":
        return [*lines, f"Its exploration is paused for {newcomer.paused_for}."]
    return [*lines, "It is new, so it may take an exploration slot in the feeds that it suits best."]
