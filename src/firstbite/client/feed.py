"""One request and one release in, one feed out."""

from collections.abc import Mapping
from typing import Any

from firstbite.client.release import Release
from firstbite.features.arrays import Array
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import SHORTLIST, eligible, shortlist

Feed = dict[str, Any]


def build_feed(release: Release, request: Request, *, top: int, explore: bool, out_from: Array | None = None) -> Feed:
    """`out_from` is, for each restaurant, the moment from which the city's log takes it out of feeds."""
    market = release.market
    shoppers = Shoppers(market, release.people, [request])
    allowed = eligible(market, shoppers)
    if out_from is not None:
        allowed &= out_from > shoppers.at[0]
    picks = shortlist(market, shoppers, allowed, max(top, SHORTLIST))
    scores = release.model.scores(shoppers, picks)
    is_personal = shoppers.order_count[0] or shoppers.signal_count[0] or shoppers.has_favourites[0]

    items = []
    for place in picks.best_first(scores)[0, : min(top, picks.is_real.sum())]:
        item = {
            "restaurant_id": market.catalogue.ids[picks.restaurant[0, place]],
            "source": "personal" if is_personal else "popular",
            "propensity": 1.0,
        }
        items.append(item | {"diet_unknown": True} if picks.goes_last[0, place] else item)
    return {"request_id": request.request_id, "release_id": release.manifest.release_id, "items": items}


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
