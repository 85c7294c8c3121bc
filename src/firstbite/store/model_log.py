"""Which model was trained when, and whether it went live."""

from datetime import date, timedelta

from firstbite.store.files import Files
from firstbite.store.formats import Document, ModelRef, Versioned
from firstbite.store.log import Log

_KEPT = 12


class Comparison(Document):
    """NDCG@10 on the held-out days, for one group of users."""

    group: str
    examples: int
    challenger: float
    live: float
    standard_error: float
    holds_up: bool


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
            attempts = sorted([*(entry.attempts if entry else []), attempt], key=lambda one: one.trained_through)
            # However long challengers keep losing, the live model stays in the log.
            spared = [attempt, *attempts[-_KEPT:], *[one for one in attempts if one.model][-_KEPT:]]
            return Attempts(attempts=[one for one in attempts if one in spared])

        self.commit(decide)
