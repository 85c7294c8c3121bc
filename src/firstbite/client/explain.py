"""Answers, in plain words, why a restaurant is or is not in a feed."""

from datetime import datetime
from itertools import islice

import numpy as np

from firstbite.client.city import Serving
from firstbite.client.ranking import rank
from firstbite.features.arrays import kilometres
from firstbite.features.chains import spread
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import rules
from firstbite.store.restaurants import identify
from firstbite.words import did_you_mean

_DEPTH = 500


def explain(serving: Serving, request: Request, wanted: str, top: int) -> list[str]:
    release, market, catalogue = serving.release, serving.release.market, serving.release.market.catalogue
    found = identify(wanted, catalogue.restaurants)
    if found is None:
        hint = did_you_mean(wanted, [one.name for one in catalogue.restaurants if one.name])
        return [
            f"{wanted} is not in the live release.{hint} It may have closed, or been missing from that night's input."
        ]
    place = catalogue.index[found]
    one, shoppers = catalogue.restaurants[place], Shoppers(market, release.people, [request])
    name = f"{one.name} ({one.restaurant_id})" if one.name else one.restaurant_id
    km = kilometres(shoppers.point, catalogue.point)[0]
    met = rules(market, shoppers) | {"unblocked": serving.out_from[None] > shoppers.at[0]}

    def local(moment: datetime | None) -> str:
        return f"{moment.astimezone(catalogue.zone):%d %B %Y, %H:%M}" if moment else ""

    reasons = {
        "listed": f"It is not listed until {local(one.listed_at)}.",
        "trading": f"It closed on {local(one.closed_at)}.",
        "open": f"It is shut on {shoppers.local_times[0]:%A at %H:%M}.",
        "in_range": f"It is {km[place]:.1f} km away, and delivers only {catalogue.range_km[place]:g} km.",
        "diet": "It is non_veg, and this user is veg.",
        "candidate": "It is not among the request's candidates.",
        "unblocked": "It is blocked; `firstbite unblock` lets it back."
        if serving.out_from[place] == -np.inf
        else "It has closed, or has left the restaurants table.",
    }
    if broken := [reasons[rule] for rule, grid in met.items() if not grid[0, place]]:
        return [f"{name} cannot be shown.", *broken]

    allowed = np.logical_and.reduce(list(met.values()))
    treatment = release.treatment(shoppers)
    ranking = rank(release, treatment, shoppers, allowed)
    deep = list(islice(spread(ranking, ranking.chain, ranking.tier), max(top, _DEPTH)))
    shown = deep[:top]
    if place in shown:
        return [f"{name} is shown: it ranks {shown.index(place) + 1} on merit."]
    standing = f"{deep.index(place) + 1}" if place in deep else f"below {_DEPTH}"
    lines = [f"{name} may be shown, but ranks {standing} of {allowed.sum()}, and the feed holds {top}."]
    if shoppers.is_veg[0] and one.diet is None:
        return [*lines, "Its diet is unknown, so for a veg user it comes after all the others. Fill in its diet."]
    if one.has_unreadable_hours:
        return [*lines, "Its opening hours could not be read, so it comes after all that are known to be open."]
    if place in islice(ranking, top):
        return [*lines, "Its score would put it in, but a feed has at most two branches of a chain in ten cards."]
    if not np.isnan(km[[place, *shown]]).any():
        lines.append(f"It is {km[place]:.1f} km away; those shown are typically {np.median(km[shown]):.1f} km away.")
    customers = np.expm1(market.stats["customers"])
    lines.append(
        f"It has had {customers[place]:.0f} customers; those shown typically {np.median(customers[shown]):.0f}."
    )
    newcomer = treatment.explorer.newcomers.get(one.restaurant_id)
    if newcomer is None:
        return [*lines, "It is no longer new, so it gets no exploration slots."]
    if newcomer.state == "paused":
        return [*lines, f"Its exploration is paused for {newcomer.paused_for}."]
    return [*lines, "It is new, so it may take an exploration slot in the feeds that it suits best."]
