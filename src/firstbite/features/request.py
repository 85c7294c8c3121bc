"""A request for a feed. Past orders are replayed as requests too, so training sees what serving sees."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from rapidfuzz.distance import OSA

from firstbite.words import USER_DIETS, plain

MAX_TEXT = 1_000
MAX_RECENT = 1_000
MAX_CANDIDATES = 100_000
_OTHER_NAMES = {
    plain(name): field
    for field, names in {
        "user_id": "user uid customer_id",
        "diet": "dietary diet_type dietary_preference diet_preference veg is_veg vegetarian is_vegetarian",
        "lat": "latitude",
        "lon": "lng long longitude",
        "favourite_cuisines": "favourites favorites",
        "candidates": "candidate_ids",
    }.items()
    for name in names.split()
}
Recent = Annotated[list[str], Field(max_length=MAX_RECENT, fail_fast=True)]


class Request(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, str_strip_whitespace=True, str_max_length=MAX_TEXT, allow_inf_nan=False
    )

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

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        for name in fields.keys() - cls.model_fields.keys():
            if meant := _meant(str(name)[:MAX_TEXT]):
                raise ValueError(f"{str(name)[:40]} is not a field; write {meant}")
        return {name: value for name, value in fields.items() if value is not None and value != ""}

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


@lru_cache(maxsize=256)
def _meant(written: str) -> str | None:
    """The field that an unknown one is a near miss of. Passing over `Diet` would show a vegetarian meat."""
    word = plain(written)
    for field in Request.model_fields:
        # One letter makes another word of a short name: `date` or `lot`.
        slips = (len(field) > 3) + (len(field) > 10)
        if OSA.distance(word, plain(field)) <= slips or word in (f"user{plain(field)}", f"{plain(field)}s"):
            return field
    return _OTHER_NAMES.get(word)
