"""One request and one release in, one feed out."""

from collections.abc import Iterable, Mapping
from itertools import islice
from math import exp
from typing import Any

import numpy as np

from firstbite.client.ranking import rank
from firstbite.client.release import Release, Treatment
from firstbite.explore.draw import POSITIONS
from firstbite.explore.slots import Merit
from firstbite.features.arrays import Array
from firstbite.features.chains import spread
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import eligible

Feed = dict[str, Any]


def build_feed(release: Release, request: Request, *, top: int, explore: bool, out_from: Array | None = None) -> Feed:
    """`out_from` is, for each restaurant, the moment from which the city's log takes it out of feeds."""
    shoppers = Shoppers(release.market, release.people, [request])
    treatment = release.treatment(shoppers)
    allowed = eligible(release.market, shoppers)
    if out_from is not None:
        allowed &= out_from > shoppers.at[0]
    ranking = rank(release, treatment, shoppers, allowed)
    first = np.fromiter(islice(spread(ranking, ranking.chain, ranking.tier), POSITIONS * explore), int)
    merit = Merit(first, ranking.allowed, ranking.tier, ranking.chain, ranking.scores)
    is_personal = treatment.ranking != "popular" and bool(shoppers.amount[0])
    return lay_out(release, treatment, shoppers, ranking, merit, ranking.is_starter, top, is_personal=is_personal)


def lay_out(
    release: Release,
    treatment: Treatment,
    shoppers: Shoppers,
    ranked: Iterable[int],
    merit: Merit,
    is_starter: Array,
    top: int,
    *,
    is_personal: bool,
) -> Feed:
    """The ranked restaurants, with the slots in between. Where `merit` has no first restaurants, there are no slots."""
    catalogue, items = release.market.catalogue, []
    slots = {slot.restaurant: slot for slot in treatment.explorer.slots(shoppers, merit)} if len(merit.first) else {}
    fixed = {slot.place: restaurant for restaurant, slot in slots.items()}
    for restaurant in islice(spread(ranked, merit.chain, merit.tier, fixed), top):
        source = "starter" if is_starter[restaurant] else "personal" if is_personal else "popular"
        item: dict[str, Any] = {"restaurant_id": catalogue.ids[restaurant], "source": source, "propensity": 1.0}
        if slot := slots.get(restaurant):
            item |= {"source": slot.source, "propensity": slot.propensity}
            if slot.candidates is not None:
                item["candidates"] = [catalogue.ids[candidate] for candidate in slot.candidates.tolist()]
        if merit.scores is not None:
            item["score"] = float(f"{exp(merit.scores[restaurant]):.3g}")
        if merit.tier[restaurant] > 1:
            item["diet_unknown"] = True
        items.append(item)
    request_id, release_id = shoppers.requests[0].request_id, release.manifest.release_id
    return {"request_id": request_id, "release_id": release_id, **treatment.labels, "items": items}


def impression_rows(request: Request, feed: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "request_id": request.request_id,
            "restaurant_id": item["restaurant_id"],
            "shown_at": request.at.isoformat(),
            "position": position,
            "user_id": request.user_id,
            "area": request.area,
            "lat": request.lat,
            "lon": request.lon,
            "source": item["source"],
            "propensity": item["propensity"],
            "candidates": item.get("candidates"),
            "release_id": feed["release_id"],
            "experiment": feed.get("experiment"),
            "arm": feed.get("arm"),
        }
        for position, item in enumerate(feed["items"], start=1)
    ]
