"""Gives each card a short, true reason that an app can show."""

from math import log, log1p

from firstbite.client.release import Release
from firstbite.features.request import Shelf
from firstbite.features.request_batch import RequestBatch
from firstbite.words import plain

Reason = tuple[str, str]  # A code for the app's own wording, and ours.

_ALIKE = 0.7  # The cosine between two restaurants' cuisines.
_POPULAR_CUSTOMERS = log1p(4.5)
_WELL_RATED = 0.5  # In the city's standard deviations, after few votes have been discounted.
_NEAR_KM = 2.0


class Reasons:
    """For a batch of one."""

    def __init__(self, release: Release, batch: RequestBatch, *, is_personal: bool) -> None:
        self._release, self._request_batch, self._is_personal = release, batch, is_personal
        self._market, self._catalogue = release.market, release.market.catalogue
        self._area, self._meal = batch.area.item(0), batch.meal.item(0)
        self._ordered = batch.past[0, batch.has_past[0]].tolist() if batch.any_orders else []
        self._tastes = self._catalogue.taste[self._ordered]
        self._even_share = -log(len(self._catalogue))

    def of(self, restaurant: int, shelf: Shelf, *, is_starter: bool) -> Reason:
        """Returns the most telling thing that is true of the card."""
        if shelf == "similar":
            subject = self._catalogue.restaurants[
                self._catalogue.index[self._request_batch.requests[0].similar_to or ""]
            ]
            return "similar", f"Similar to {subject.name or 'the one you are viewing'}"
        if shelf == "order_again":
            return _ORDERED
        if shelf == "new_here":
            return _NEW
        if shelf == "feed" and self._is_personal and (reason := self._personal(restaurant)):
            return reason
        return ("local_pick", "A local pick") if is_starter else self._general(restaurant)

    def _personal(self, restaurant: int) -> Reason | None:
        batch = self._request_batch
        if batch.any_signals and batch.asked_for[0, restaurant]:
            return "searched", "Matches your search"
        if restaurant in self._ordered:
            return _ORDERED
        if batch.any_opens and batch.opened[0, restaurant]:
            return "opened", "You looked at this recently"
        if batch.any_favourites:
            for cuisine in self._catalogue.restaurants[restaurant].cuisines:
                tag = self._catalogue.cuisines.get(plain(cuisine))
                if tag is not None and batch.favourite_cuisines[0, tag]:
                    return "favourite", f"Because you like {cuisine}"
        if self._ordered and max(self._tastes.dot(self._catalogue.taste[restaurant]).tolist()) > _ALIKE:
            return "like_ordered", "Like places you have ordered from"
        return None

    def _general(self, restaurant: int) -> Reason:
        market, listing = self._market, self._catalogue.restaurants[restaurant]
        share = market.logs["share"].item(self._area, self._meal, restaurant)
        if market.stats["customers"].item(restaurant) > _POPULAR_CUSTOMERS and share > self._even_share:
            area = market.area_names[self._area] or self._catalogue.city.name
            return "popular", f"Popular in {area}"
        if self._release.new_until[restaurant] > self._request_batch.at[0]:
            return _NEW
        if self._catalogue.public_rating[restaurant] > _WELL_RATED:
            return "well_rated", f"Rated {listing.rating:.3g}"
        if (
            listing.lat is not None
            and self._request_batch.is_pinpointed[0]
            and self._request_batch.km[0, restaurant] < _NEAR_KM
        ):
            return "nearby", "Near you"
        return ("cuisine", f"Serves {listing.cuisines[0]}") if listing.cuisines else ("other", "Worth a look")


_ORDERED: Reason = "ordered", "You have ordered here before"
_NEW: Reason = "new", "New here"
