"""What a backfill did, day by day, and how that is put to whoever asked for it."""

import datetime as dt

from pydantic import BaseModel

from firstbite.errors import NotReadyError, RejectedError
from firstbite.store.runs import Failure


class Day(BaseModel):
    date: dt.date
    release_id: str | None = None
    was_done: bool = False  # An earlier try built it from this very input.
    went_live: bool = False
    failures: list[Failure] = []  # Those that blocked it.


class Backfill(BaseModel):
    city: str
    is_dry_run: bool
    days: list[Day] = []
    live_day: Day | None = None  # Where the live date is after the last day, and so was rebuilt too.
    live_before: str | None = None
    live_after: str | None = None
    is_held: bool = False

    @property
    def live_changed(self) -> bool:
        """By this backfill, and not by a run beside it."""
        return any(day.went_live for day in (*self.days, self.live_day) if day)

    @property
    def exit_code(self) -> int:
        failures = [failure for day in self.days for failure in day.failures]
        # An export of old days alone may well stop short of the live date.
        if self.live_day and not any(failure.may_pass_later for failure in self.live_day.failures):
            failures += self.live_day.failures
        if not failures:
            return 0
        return (NotReadyError if all(failure.may_pass_later for failure in failures) else RejectedError).exit_code

    def summary(self) -> str:
        """In plain words, for whoever asked for it."""
        built = [day for day in self.days if not day.failures]
        span = f"{len(built)} of {len(self.days)} day(s) from {self.days[0].date} to {self.days[-1].date}"
        was = "would be" if self.is_dry_run else "were"
        lines = [f"{'Dry run, so nothing was changed. ' * self.is_dry_run}{self.city}: {span} {was} rebuilt."]
        if done := sum(day.was_done for day in built):
            lines.append(f"{done} of them had been built from this very input already.")
        for day in (*self.days, self.live_day):
            if day and day.failures:
                name = f"The live date, {day.date}," if day is self.live_day else str(day.date)
                lines.append(f"{name} could not be rebuilt: {' '.join(failure.message for failure in day.failures)}")
        if self.live_changed:
            change = "would change" if self.is_dry_run else "changed"
            lines.append(f"The live release {change}: from {self.live_before or 'none'} to {self.live_after}.")
        else:
            change = "would not change" if self.is_dry_run else "did not change"
            why = " The city is held until someone runs `firstbite resume`." * self.is_held
            lines.append(f"The live release {change}: it is {self.live_after or 'still missing'}.{why}")
        return "\n".join(lines)
