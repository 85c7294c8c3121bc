"""Where a city stands: its place in the launch plan, what is live, and what needs action."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

from firstbite.console.backend import Backend
from firstbite.console.jobs import Job
from firstbite.console.wording import count, long_date
from firstbite.errors import FirstbiteError, passing_over_damage
from firstbite.ingest.tables import CITIES, STARTER_LISTS
from firstbite.launch.plan import launch_plan
from firstbite.report.summary import newest_summary
from firstbite.store.files import city_key


class Action(NamedTuple):
    level: Literal["fail", "warn"]
    title: str
    detail: str
    page: str  # Where it can be dealt with.


@dataclass
class Overview:
    backend: Backend
    name: str

    def __post_init__(self) -> None:
        backend, name = self.backend, self.name
        self.city = backend.calendar().get(name)
        self.status: dict[str, Any] = backend.statuses().get(city_key(name), {})
        self.today = backend.today(self.city)
        self.live_date = date.fromisoformat(self.status["date"]) if self.status.get("date") else None
        self.plan = launch_plan(self.city, backend.inputs().settings.starter_lists.weeks) if self.city else []
        self.week = self.plan[min(self.city.launch_week(self.today), len(self.plan) - 1)] if self.city else None
        self.is_upcoming = bool(self.city and self.today < self.city.launch_date)
        self.is_launching = bool(self.week and self.week.last_day)
        self.summary = None
        with passing_over_damage():  # One city's damaged report must not hide all the cities.
            self.summary = newest_summary(backend.store, name)
        self.jobs = backend.jobs(name)
        self.last_check: Job | None = next((job for job in self.jobs if job.status in ("go", "no-go")), None)
        self.actions = sorted(self._actions(), key=lambda action: action.level)

    @property
    def phase(self) -> str:
        if not self.city:
            return "Its launch date is not known"
        if (days := (self.today - self.city.launch_date).days) < 0:
            return f"Launches in {count(-days, 'day')}, on {long_date(self.city.launch_date)}"
        if self.is_launching:
            return f"Launch week {days // 7 + 1}, day {days + 1}"
        return f"Launched on {long_date(self.city.launch_date)}"

    @property
    def age(self) -> str:
        behind = (self.today - self.live_date).days - 1 if self.live_date else 0
        return f"{count(behind, 'day')} behind" if behind > 0 else "up to date"

    def _actions(self) -> Iterator[Action]:
        yield from self._input_actions()
        if self.status.get("held"):
            yield Action(
                "warn", "New releases are on hold", "Someone rolled back. Resume once the cause is mended.", "/releases"
            )
        if self.is_upcoming and not self.last_check:
            yield Action(
                "warn", "The launch check has not been run", "It says go or no-go, and changes nothing.", "/check"
            )
        elif self.is_upcoming and self.last_check and self.last_check.status == "no-go":
            yield Action("fail", "The launch check says no-go", "Mend what it lists, and run it again.", "/check")
        yield from self._night_actions()

    def _input_actions(self) -> Iterator[Action]:
        if not self.city:
            rows = [
                row for row in self.backend.sheet(CITIES).rows if city_key(row.cells["city"]) == city_key(self.name)
            ]
            reason = (
                f"Its row has a mistake: {rows[0].checked.get('row_status', 'it cannot be read')}."
                if rows
                else "It has no row."
            )
            yield Action("fail", "The calendar needs mending", f"{reason} It gets no new releases.", "/calendar")
            return
        if isinstance(listed := self.backend.listed(self.name), FirstbiteError):
            yield Action("fail", "The restaurants cannot be read", f"Tell the data team: {listed}", "/restaurants")
        elif not listed:
            yield Action(
                "fail", "It has no restaurants yet", "Ask the data team to add them to the export.", "/restaurants"
            )
        elif self.week and self.week.has_starter_lists:
            picks = self.backend.picks(self.name)
            if fault := self.backend.sheet(STARTER_LISTS).fault:
                yield Action("fail", "The starter lists cannot be read", fault, "/starters")
            elif wrong := sum(bool(pick.mistakes) for pick in picks):
                title = f"{count(wrong, 'starter row has a mistake', 'starter rows have mistakes')}"
                yield Action("fail", title, "No change to the lists is used until all are mended.", "/starters")
            elif not picks and self.is_upcoming:
                yield Action(
                    "warn", "It has no starter lists", "They guide the feed until orders come in.", "/starters"
                )

    def _night_actions(self) -> Iterator[Action]:
        alarms = self.status.get("alarms", [])
        if not (alarms or self.live_date or self.is_upcoming):
            alarms = ["Its launch date has come, and no night has published it. Run a night."]
        for alarm in alarms:
            yield Action(
                "fail", "The live release needs attention" if self.live_date else "It has no feeds", alarm, "/rebuild"
            )
        problems = [problem for problem in self.status.get("problems", []) if problem not in alarms]
        if stopped := [problem for problem in problems if problem.startswith("The run for")]:
            kept = "Customers still get the last good release." if self.live_date else ""
            yield Action("fail", "The last night did not publish", " ".join([*stopped[:2], kept]), "/rebuild")
        elif self.summary:
            for action in self.summary.actions:
                yield Action("fail" if action.verdict == "fail" else "warn", action.title, action.summary, "/reports")
        elif problems:
            yield Action("warn", f"The last night gave {count(len(problems), 'warning')}", problems[0], "/reports")
