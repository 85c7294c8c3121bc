"""One request and one release in, a feed or a home screen out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import exp
from typing import Any

from firstbite.client.ranking import rank
from firstbite.client.reasons import Reasons
from firstbite.client.release import Release
from firstbite.client.removals import Removals
from firstbite.client.shelves import SHELVES
from firstbite.explore.draw import POSITIONS
from firstbite.explore.ranking import Ranking
from firstbite.explore.slots import Slot
from firstbite.features.request import Request, Shelf
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import eligible

Feed = dict[str, Any]
Item = dict[str, Any]
Card = tuple[int, Slot | None]  # A restaurant, and the slot that it was drawn for.

HOME_SHELVES: tuple[Shelf, ...] = ("order_again", "new_here", "popular", "feed")
_MOST_AFFINITY = 20


class Screen:
    """One request's restaurants, ranked once and then dealt to its shelves."""

    def __init__(self, release: Release, request: Request, removals: Removals | None = None) -> None:
        self._release, user = release, release.users.find(request.user_id)
        if user.lacks_profile and request.diet is None:  # They may be a vegetarian, and must not be shown meat.
            request = request.model_copy(update={"diet": "veg"})
        self.batch = batch = RequestBatch(release.market, user.user_store, [request])
        self.treatment = release.treatment(batch)
        allowed = eligible(release.market, batch)[0]
        if removals:
            allowed[removals.at(batch.at[0])] = False
        for is_met in release.filters.rules(request.filters).values():
            allowed &= is_met
        self._ranking = rank(release, self.treatment, batch, allowed)
        self._is_personal = self.treatment.ranking != "popular" and bool(batch.amount[0])
        self._reasons = Reasons(release, batch, is_personal=self._is_personal)
        self._dealt: list[int] = []
        self.shown = [release.market.catalogue.index.get(restaurant) for restaurant in request.shown]
        self.labels: Feed = {"request_id": request.request_id, "release_id": release.manifest.release_id}
        self.labels |= self.treatment.labels
        if user.lacks_profile or user.lacks_history:
            self.labels["degraded"] = True

    def ranking(self, shelf: Shelf) -> Ranking:
        """Returns the shelf's restaurants, less those on the shelves dealt so far."""
        ranking = SHELVES[shelf](self._release, self.batch, self._ranking)
        return ranking.without(self._dealt) if self._dealt else ranking

    def deal(self, shelf: Shelf, top: int, *, explore: bool) -> Feed:
        ranking, ids, items = self.ranking(shelf), self._release.market.catalogue.ids, []
        cards = self._cards(ranking, explore=explore and shelf == "feed" and len(self.shown) < POSITIONS)
        merit = "personal" if self._is_personal and shelf != "popular" else "popular"
        for position, card in enumerate(islice(cards, top), start=len(self.shown) + 1):
            restaurant, item = card[0], describe_card(card, ranking, ids, merit)
            item["score"] = float(f"{exp(ranking.scores[restaurant]):.3g}")
            item["affinity"] = _affinity(ranking, restaurant)
            item["position"] = position
            is_starter = item["source"] == "starter"
            item["reason_code"], item["reason"] = self._reasons.of(restaurant, shelf, is_starter=is_starter)
            items.append(item)
            self._dealt.append(restaurant)
        return {**self.labels, "shelf": shelf, "items": items}

    def _cards(self, ranking: Ranking, *, explore: bool) -> Iterator[Card]:
        """A later page carries on the feed that the request would get whole, so its slots keep their chances.

        If the visit has shown something else, the slots still to come are drawn anew.
        """
        if explore:
            cards = lay_out(ranking, self.treatment.explorer.slots(self.batch, ranking))
            if [restaurant for restaurant, _ in islice(cards, len(self.shown))] == self.shown:
                return cards
        ranking = ranking.after(self.shown) if self.shown else ranking
        return lay_out(ranking, self.treatment.explorer.slots(self.batch, ranking) if explore else [])


def _affinity(ranking: Ranking, restaurant: int) -> float:
    """It levels off, since no card is more than certain to sell."""
    odds = 1 if ranking.log_affinity is None else exp(min(max(ranking.log_affinity.item(restaurant), -3), 9))
    return round(odds * _MOST_AFFINITY / (odds + _MOST_AFFINITY - 1), 2)


def build_feed(
    release: Release, request: Request, *, top: int, explore: bool, removals: Removals | None = None
) -> Feed:
    return Screen(release, request, removals).deal(request.shelf, top, explore=explore)


def build_home(
    release: Release, request: Request, *, top: int, explore: bool, removals: Removals | None = None
) -> Feed:
    screen = Screen(release, request, removals)
    shelves = [screen.deal(shelf, top, explore=explore) for shelf in request.shelves or HOME_SHELVES]
    return {**screen.labels, "shelves": shelves}


def lay_out(ranking: Ranking, slots: Sequence[Slot]) -> Iterator[Card]:
    """Yields the ranked restaurants, with the slots in between."""
    drawn = {slot.restaurant: slot for slot in slots}
    fixed = {slot.place: slot.restaurant for slot in slots}
    return ((restaurant, drawn.get(restaurant)) for restaurant in ranking.cards(fixed))


def describe_card(card: Card, ranking: Ranking, ids: Sequence[str], merit: str) -> Item:
    """Returns the fields that a reader of the ready-made lists gives too. `merit` is the source of a plain card."""
    restaurant, slot = card
    source = slot.source if slot else "starter" if ranking.is_starter[restaurant] else merit
    item: Item = {"restaurant_id": ids[restaurant], "source": source, "propensity": slot.propensity if slot else 1.0}
    if slot and slot.candidates is not None:
        item["candidates"] = [ids[candidate] for candidate in slot.candidates.tolist()]
    if ranking.tier[restaurant] > 1:
        item["diet_unknown"] = True
    return item


def impression_rows(request: Request, answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`answer` is a feed or a home screen."""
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
            "affinity": item.get("affinity"),
            "candidates": item.get("candidates"),
            "release_id": feed["release_id"],
            "experiment": feed.get("experiment"),
            "arm": feed.get("arm"),
            "shelf": feed.get("shelf", request.shelf),
        }
        for feed in answer.get("shelves", [answer])
        # A caller that drops cards passes what is left, and so gets the positions that were on screen.
        for position, item in enumerate(feed["items"], start=len(request.shown) + 1)
    ]
