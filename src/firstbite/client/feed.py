"""One request and one release in, one feed out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstbite.client.release import Release
from firstbite.explore.draw import POSITIONS
from firstbite.explore.starters import mix
from firstbite.features.arrays import Array
from firstbite.features.columns import softmax
from firstbite.features.evidence import Evidence, gather_evidence
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import SHORTLIST, eligible, shortlist

Feed = dict[str, Any]

_STARTER_PATIENCE = 3  # The orders and taps after which starter lists count half for that user.


@dataclass(frozen=True)
class Ranking:
    restaurants: Array  # Best first.
    is_starter: Array
    evidence: Evidence


def rank(release: Release, shoppers: Shoppers, allowed: Array, depth: int) -> Ranking:
    """A feed on merit, for a batch of one."""
    area, meal, starters = shoppers.area[0], shoppers.meal[0], release.starters
    shares = starters.shares(area, meal, shoppers.local_times[0].date(), allowed[0])
    required = None if shares is None else shares[None] > 0
    size = max(depth, SHORTLIST, 0 if required is None else int(required.sum()) + 2 * POSITIONS)
    picks = shortlist(release.market, shoppers, allowed, size, required)
    evidence = gather_evidence(release.market, shoppers, picks)
    scores = release.model.scores(shoppers, evidence)
    is_starter = np.zeros(scores.shape, bool)
    if shares is not None:
        strength = starters.strength(area, meal) * _STARTER_PATIENCE / (_STARTER_PATIENCE + evidence.amount[0])
        scores, is_starter = mix(softmax(scores, picks.is_real), shares[picks.restaurant], strength)
    order = picks.best_first(scores)[0, : picks.is_real.sum()]
    return Ranking(picks.restaurant[0, order], is_starter[0, order], evidence)


def build_feed(release: Release, request: Request, *, top: int, explore: bool, out_from: Array | None = None) -> Feed:
    """`out_from` is, for each restaurant, the moment from which the city's log takes it out of feeds."""
    catalogue = release.market.catalogue
    shoppers = Shoppers(release.market, release.people, [request])
    allowed = eligible(release.market, shoppers)
    if out_from is not None:
        allowed &= out_from > shoppers.at[0]
    ranking = rank(release, shoppers, allowed, top)
    slots = release.explorer.slots(shoppers, ranking.evidence, allowed[0], ranking.restaurants) if explore else []

    taken, merit = {slot.restaurant for slot in slots}, "personal" if ranking.evidence.amount[0] else "popular"
    items: list[dict[str, Any]] = []
    for restaurant, is_starter in zip(
        ranking.restaurants[: top + len(slots)].tolist(), ranking.is_starter, strict=False
    ):
        if restaurant not in taken:
            item = {
                "restaurant_id": catalogue.ids[restaurant],
                "source": "starter" if is_starter else merit,
                "propensity": 1.0,
            }
            is_unsure = shoppers.is_veg[0] and catalogue.has_unknown_diet[restaurant]
            items.append(item | {"diet_unknown": True} if is_unsure else item)
    for slot in (slot for slot in slots if slot.place < top):
        item = {"restaurant_id": catalogue.ids[slot.restaurant], "source": slot.source, "propensity": slot.propensity}
        if slot.candidates is not None:
            item["candidates"] = [catalogue.ids[candidate] for candidate in slot.candidates]
        items.insert(slot.place, item)
    return {"request_id": request.request_id, "release_id": release.manifest.release_id, "items": items[:top]}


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
        }
        for position, item in enumerate(feed["items"], start=1)
    ]
