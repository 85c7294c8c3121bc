"""A request for a feed. Past orders are replayed as requests too, so training sees what serving sees."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from rapidfuzz.distance import OSA

from firstbite.words import USER_DIETS, plain

MAX_TEXT = 1_000
MAX_RECENT = 1_000
MAX_CANDIDATES = 100_000
MAX_SHOWN = 1_000
MAX_FEATURES = 50
_OTHER_NAMES = {
    plain(name): field
    for field, names in {
        "user_id": "user uid customer_id",
        "diet": "dietary diet_type dietary_preference diet_preference veg is_veg vegetarian is_vegetarian",
        "lat": "latitude",
        "lon": "lng long longitude",
        "favourite_cuisines": "favourites favorites",
        "candidates": "candidate_ids",
        "filters.pure_veg": "pure_veg veg_only",
        "filters.max_price": "max_price",
        "filters.exclude": "exclude",
    }.items()
    for name in names.split()
}
Recent = Annotated[list[str], Field(max_length=MAX_RECENT, fail_fast=True)]
ByRestaurant = Annotated[dict[str, float], Field(max_length=MAX_CANDIDATES, fail_fast=True)]
Shelf = Literal["feed", "order_again", "new_here", "popular", "similar"]


class _Fields(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, str_strip_whitespace=True, str_max_length=MAX_TEXT, allow_inf_nan=False
    )


class Filters(_Fields):
    """What the user has narrowed the screen to. A restaurant must meet all of them."""

    model_config = ConfigDict(extra="forbid")

    cuisines: Recent = Field(default_factory=list, description="It serves at least one of these.")
    max_price: float | None = Field(default=None, ge=0, description="Its price is known, and at most this.")
    pure_veg: bool = Field(default=False, description="Its diet is `veg`.")
    exclude: list[str] = Field(
        default_factory=list, max_length=MAX_CANDIDATES, fail_fast=True, description="It is none of these restaurants."
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        return _given(fields) if isinstance(fields, dict) else fields


class Request(_Fields):
    request_id: str = Field(min_length=1)
    city: str
    at: datetime = Field(description="With no offset, it is on the city's clock.")
    user_id: str | None = None
    area: str | None = None
    lat: float | None = Field(default=None, ge=-90, le=90)
    lon: float | None = Field(default=None, ge=-180, le=180)
    diet: Literal["veg", "non_veg"] | None = None
    favourite_cuisines: Recent = Field(default_factory=list)
    gender: str | None = None
    birth_year: int | None = Field(default=None, ge=0, le=9999)
    recent_orders: Recent = Field(default_factory=list)
    recent_opens: Recent = Field(default_factory=list)
    recent_open_seconds: list[float | None] = Field(default_factory=list, max_length=MAX_RECENT, fail_fast=True)
    recent_searches: Recent = Field(default_factory=list)
    recent_skips: Recent = Field(default_factory=list)
    candidates: list[str] | None = Field(default=None, max_length=MAX_CANDIDATES, fail_fast=True)
    shelf: Shelf = "feed"
    shelves: list[Shelf] | None = Field(
        default=None, min_length=1, max_length=5, description="For a home screen, from the top. Each at most once."
    )
    similar_to: str | None = Field(default=None, description="The restaurant that the `similar` shelf is about.")
    filters: Filters | None = None
    shown: list[str] = Field(
        default_factory=list,
        max_length=MAX_SHOWN,
        fail_fast=True,
        description="What this visit has shown so far, in order. It is left out, and positions carry on after it.",
    )
    values: dict[str, ByRestaurant] = Field(
        default_factory=dict,
        max_length=MAX_FEATURES,
        fail_fast=True,
        description="Live values of declared features, by feature and then by restaurant.",
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        for name in fields.keys() - _FIELDS:
            if meant := _meant(str(name)[:MAX_TEXT]):
                raise ValueError(f"{str(name)[:40]} is not a field; write {meant}")
        return _given(fields)

    @model_validator(mode="after")
    def _shelves_can_be_filled(self) -> Self:
        if self.similar_to is None and "similar" in (self.shelf, *(self.shelves or ())):
            raise ValueError("the similar shelf needs similar_to, the id of a restaurant")
        if self.shelves and len(set(self.shelves)) < len(self.shelves):
            raise ValueError("shelves names a shelf twice")
        return self

    @field_validator("diet", mode="before")
    @classmethod
    def _any_spelling(cls, diet: object) -> object:
        return USER_DIETS.get(plain(diet), diet) if isinstance(diet, str) and len(diet) <= MAX_TEXT else diet

    @field_validator("at")
    @classmethod
    def _in_any_zone(cls, at: datetime) -> datetime:
        if not 1900 <= at.year <= 9000:
            raise ValueError("the year must be from 1900 to 9000")
        return at


_FIELDS = Request.model_fields.keys()


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


@lru_cache(maxsize=256)
def _meant(written: str) -> str | None:
    """The field that an unknown one is a near miss of. Passing over `Diet` would show a vegetarian meat."""
    word = plain(written)
    for field in _FIELDS:
        # One letter makes another word of a short name: `date` or `lot`.
        slips = (len(field) > 3) + (len(field) > 10)
        if OSA.distance(word, plain(field)) <= slips or word in (f"user{plain(field)}", f"{plain(field)}s"):
            return field
    return _OTHER_NAMES.get(word)
