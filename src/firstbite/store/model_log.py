"""Which model was trained when, and whether it went live."""

from datetime import date, timedelta
from typing import Literal

from firstbite.store.files import Files
from firstbite.store.formats import Document, ModelRef, Versioned
from firstbite.store.log import Log

_KEPT = 12
Rival = Literal["the live model", "no model"]


class Comparison(Document):
    """NDCG@10 on the held-out days, for one group of users."""

    group: str
    against: Rival = "the live model"
    examples: int
    challenger: float
    live: float  # The rival's.
    standard_error: float  # Of the difference.
    holds_up: bool

    @property
    def low(self) -> float:
        """The lower end of the challenger's lead, at 95%."""
        return self.challenger - self.live - 1.96 * self.standard_error

    def __str__(self) -> str:
        lead, margin = self.challenger - self.live, 1.96 * self.standard_error
        verdict = "" if self.holds_up else ", a loss"
        return f"{self.group} {self.challenger:.3f}, {lead:+.3f} ± {margin:.3f} ({self.examples:,} orders{verdict})"


class Attempt(Document):
    trained_through: date
    recipe: str  # A hash of the specs and settings. A new recipe makes training due.
    model: ModelRef | None  # None where the challenger did not hold up.
    comparisons: list[Comparison]


class Attempts(Versioned):
    attempts: list[Attempt]


class ModelLog(Log[Attempts]):
    def __init__(self, files: Files) -> None:
        super().__init__(files, "public/model-log", Attempts)

    def attempts(self, day: date = date.max) -> list[Attempt]:
        """Those that saw no day after this one, oldest first."""
        entry = self.newest()
        return [attempt for attempt in (entry.attempts if entry else []) if attempt.trained_through <= day]

    def live_on(self, day: date) -> ModelRef | None:
        return next((attempt.model for attempt in reversed(self.attempts(day)) if attempt.model), None)

    def is_due(self, day: date, every_days: int, recipe: str) -> bool:
        last = self.attempts(day)[-1:]
        return not last or last[0].recipe != recipe or last[0].trained_through <= day - timedelta(every_days)

    def record(self, attempt: Attempt) -> None:
        def decide(entry: Attempts | None) -> Attempts:
            if entry and entry.attempts[-1] == attempt:  # A retry.
                return entry
            attempts = sorted(
                [*(entry.attempts if entry else []), attempt], key=lambda earlier: earlier.trained_through
            )
            # However long challengers keep losing, the live model stays in the log.
            spared = [attempt, *attempts[-_KEPT:], *[earlier for earlier in attempts if earlier.model][-_KEPT:]]
            return Attempts(attempts=[earlier for earlier in attempts if earlier in spared])

        self.commit(decide)
