"""One request and one release in, one feed out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from firstbite.client.release import Release, Treatment
from firstbite.explore.draw import POSITIONS
from firstbite.explore.slots import Slot
from firstbite.explore.starters import mix
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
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


def rank(release: Release, treatment: Treatment, shoppers: Shoppers, allowed: Array, depth: int) -> Ranking:
    """A feed on merit, for a batch of one."""
    area, meal, starters = shoppers.area[0], shoppers.meal[0], release.starters
    shares = (
        starters.shares(area, meal, shoppers.local_times[0].date(), allowed[0]) if treatment.starter_lists else None
    )
    required = None if shares is None else shares[None] > 0
    size = max(depth, SHORTLIST, 0 if required is None else int(required.sum()) + 2 * POSITIONS)
    picks = shortlist(release.market, shoppers, allowed, size, required)
    evidence = gather_evidence(release.market, shoppers, picks)
    scores = release.model.scores(shoppers, evidence, treatment.ranking)
    is_starter = np.zeros(scores.shape, bool)
    if shares is not None:
        strength = starters.strength(area, meal) * _STARTER_PATIENCE / (_STARTER_PATIENCE + evidence.amount[0])
        scores, is_starter = mix(softmax(scores, picks.is_real), shares[picks.restaurant], strength)
    order = picks.best_first(scores)[0, : picks.is_real.sum()]
    return Ranking(picks.restaurant[0, order], is_starter[0, order], evidence)


def build_feed(release: Release, request: Request, *, top: int, explore: bool, out_from: Array | None = None) -> Feed:
    """`out_from` is, for each restaurant, the moment from which the city's log takes it out of feeds."""
    shoppers = Shoppers(release.market, release.people, [request])
    treatment = release.treatment(shoppers)
    allowed = eligible(release.market, shoppers)
    if out_from is not None:
        allowed &= out_from > shoppers.at[0]
    ranking = rank(release, treatment, shoppers, allowed, top)
    slots = treatment.explorer.slots(shoppers, ranking.evidence, allowed[0], ranking.restaurants) if explore else []
    merit = "personal" if treatment.ranking != "popular" and ranking.evidence.amount[0] else "popular"
    sources = ("starter" if is_starter else merit for is_starter in ranking.is_starter.tolist())
    ranked = zip(ranking.restaurants.tolist(), sources, strict=True)
    items = lay_out(release.market.catalogue, ranked, slots, top, is_veg=shoppers.is_veg[0])
    release_id = release.manifest.release_id
    return {"request_id": request.request_id, "release_id": release_id, **treatment.labels, "items": items}


def lay_out(
    catalogue: Catalogue, ranked: Iterable[tuple[int, str]], slots: Sequence[Slot], top: int, *, is_veg: bool
) -> list[dict[str, Any]]:
    """A feed's items: the ranked restaurants with their sources, and the slots in between."""
    taken = {slot.restaurant for slot in slots}
    items: list[dict[str, Any]] = []
    for restaurant, source in islice((one for one in ranked if one[0] not in taken), top):
        item = {"restaurant_id": catalogue.ids[restaurant], "source": source, "propensity": 1.0}
        items.append(item | {"diet_unknown": True} if is_veg and catalogue.has_unknown_diet[restaurant] else item)
    for slot in (slot for slot in slots if slot.place < top):
        item = {"restaurant_id": catalogue.ids[slot.restaurant], "source": slot.source, "propensity": slot.propensity}
        if slot.candidates is not None:
            item["candidates"] = [catalogue.ids[candidate] for candidate in slot.candidates.tolist()]
        items.insert(slot.place, item)
    return items[:top]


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
