"""The service's own bodies. A feed's request is the client's `Request`."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator, model_validator

from firstbite.features.request import MAX_TEXT, Shelf

MAX_BODY_BYTES = 5_000_000
MAX_EVENTS = 1_000

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


class _Strict(BaseModel):
    # A misspelt field would lose events in silence.
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
    )


class Seen(_Strict):
    """The cards of one feed that reached the screen."""

    receipt: str = Field(description="As the feed gave it.")
    restaurant_ids: list[Text] = Field(max_length=MAX_EVENTS, fail_fast=True)


class Action(_Strict):
    """A row of the `actions` table."""

    user_id: Text
    acted_at: AwareDatetime = Field(description="With an offset. A retry must give the same time.")
    kind: Literal["open", "search", "skip"]
    restaurant_id: Text | None = Field(default=None, description="What was opened.")
    text: Text | None = Field(default=None, description="What was searched for, or the cuisine that was skipped.")
    seconds: float | None = Field(default=None, ge=0, le=1e9, description="How long the restaurant stayed open.")

    @field_validator("acted_at")
    @classmethod
    def _is_plausible(cls, acted_at: AwareDatetime) -> AwareDatetime:
        if not 1990 <= acted_at.year <= 2200:
            raise ValueError("the year must be from 1990 to 2200")
        return acted_at

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if getattr(self, field := "restaurant_id" if self.kind == "open" else "text") is None:
            raise ValueError(f"{field} is required where kind is {self.kind}")
        return self


class Events(_Strict):
    seen: list[Seen] = Field(default=[], max_length=MAX_EVENTS, fail_fast=True)
    actions: list[Action] = Field(default=[], max_length=MAX_EVENTS, fail_fast=True)


class Logged(BaseModel):
    """How many rows are now safely stored."""

    impressions: int
    actions: int


# Answers are the client's dictionaries, sent as they are. These models only describe them.


class Item(BaseModel):
    restaurant_id: str
    source: Literal["personal", "popular", "starter", "explore", "random"]
    propensity: float = Field(description="The chance that this restaurant took this slot, given the slot's kind.")
    score: float = Field(description="The chance of an order from it in this visit.")
    affinity: float = Field(description="How many times likelier this person is to order from it than just anybody.")
    position: int = Field(description="From 1, or from just after the request's `shown`.")
    reason: str = Field(description="A short text that an app can show.")
    reason_code: str = Field(description="The kind of reason, for an app that words it itself.")
    candidates: list[str] | None = Field(default=None, description="What a random item was drawn from.")
    diet_unknown: bool = False


class _Answer(BaseModel):
    request_id: str
    release_id: str
    experiment: str | None = None
    arm: str | None = None
    degraded: bool = Field(default=False, description="The user's stored data could not be read.")


class Feed(_Answer):
    shelf: Shelf
    items: list[Item] = Field(description="Best first.")
    receipt: str | None = Field(default=None, description="For /v1/events. Only a service with --log gives one.")


class Home(_Answer):
    shelves: list[Feed] = Field(description="From the top of the screen.")


class Health(BaseModel):
    releases: dict[str, str] = Field(description="The release that each city is served from.")


class Problem(BaseModel):
    error: str = Field(description="The cause, the field where there is one, and the remedy.")
