"""The launch calendar: add a city or move its date, and see the plan before saving."""

from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, Field

from firstbite.config import is_zone
from firstbite.console import history
from firstbite.console.backend import city_on
from firstbite.console.context import Context, link
from firstbite.console.sheets import Cells, Edit, Row, Sheet, key_of, tidy
from firstbite.console.state import exclusively
from firstbite.console.wording import long_date, parse_day
from firstbite.errors import UsageError
from firstbite.ingest.tables import CITIES
from firstbite.launch.plan import launch_plan
from firstbite.store.files import city_key
from firstbite.store.formats import City
from firstbite.words import did_you_mean

router = APIRouter()
_MAX_NAME = 60


class CityForm(BaseModel):
    name: str = Field("", max_length=500)
    timezone: str = Field("", max_length=500)
    launch_date: str = ""
    visits: str = ""
    was: str = ""  # The city's rows when the form was opened. Empty for a new city.


@router.get("/calendar")
def calendar(context: Context) -> Response:
    sheet = context.backend.sheet(CITIES)
    rows = [row for row in sheet.rows if row.checked.get("row_status") != "duplicate"]
    rows.sort(key=lambda row: row.cells["launch_date"], reverse=True)
    return context.page("calendar.html", sheet=sheet, rows=rows)


@router.get("/calendar/edit")
def edit(context: Context, name: str = "") -> Response:
    sheet = context.backend.sheet(CITIES)
    if rows := _rows(sheet, name) if name else []:
        cells = rows[0].cells
        shown = {"timezone": cells["timezone"], "launch_date": cells["launch_date"], "was": _version(rows)}
        return _form_page(context, CityForm(name=cells["city"], visits=cells["expected_daily_visits"], **shown))
    zones = [city.timezone for city in context.backend.calendar().values()]
    return _form_page(context, CityForm(name=name[:_MAX_NAME], timezone=max(zones, key=zones.count, default="")))


@router.get("/calendar/plan")
def plan(context: Context, form: Annotated[CityForm, Query()]) -> Response:
    try:
        city, _ = _checked(form, context.backend.sheet(CITIES))
    except UsageError as error:
        return _form_page(context, form, error=str(error))
    if "change" in context.request.query_params:
        return _form_page(context, form)
    return context.page(
        "calendar_plan.html",
        form=form,
        new=city,
        old=context.backend.calendar().get(city.name),
        today=context.backend.today(city),
        plan=launch_plan(city, context.backend.inputs().settings.starter_lists.weeks),
    )


@router.post("/calendar/save")
def save(context: Context, form: Annotated[CityForm, Form()]) -> Response:
    with exclusively(context.backend.store):
        sheet = context.backend.sheet(CITIES)
        try:
            city, cells = _checked(form, sheet)
            rows = _rows(sheet, city.name)
            earlier = sheet.save([Edit(row, cells) for row in rows] or [Edit(None, cells)])
        except UsageError as error:
            return _form_page(context, form, error=str(error))
        text = _told(rows[0] if rows else None, city, cells)
        history.record(context.backend.store, context.user, city.name, text, earlier_files=earlier)
    return context.done(f"{text}. Feeds follow from the next night.", link("/city", city=city.name))


@router.post("/calendar/remove")
def remove(context: Context, name: Annotated[str, Form()] = "") -> Response:
    with exclusively(context.backend.store):
        sheet = context.backend.sheet(CITIES)
        if name and context.backend.entry(name):
            raise UsageError(f"{name} has feeds, so only the data team can take it out of the calendar.")
        if rows := _rows(sheet, name):
            earlier = sheet.save([Edit(row, None) for row in rows])
            city = name or "No city"
            history.record(
                context.backend.store, context.user, city, "Took it out of the calendar", earlier_files=earlier
            )
    return context.done(f"{name or 'That row'} is no longer in the calendar.", "/calendar")


def _form_page(context: Context, form: CityForm, error: str | None = None) -> Response:
    sheet = context.backend.sheet(CITIES)
    if sheet.read_only:
        raise UsageError(sheet.read_only)
    if form.was:  # Having been told of someone else's change, they may now save over it.
        form = form.model_copy(update={"was": _version(_rows(sheet, form.name))})
    can_remove = form.was and not context.backend.entry(form.name)
    status = 400 if error else 200
    return context.page("calendar_edit.html", status, form=form, error=error, zones=_zones(), can_remove=can_remove)


def _checked(form: CityForm, sheet: Sheet) -> tuple[City, Cells]:
    name, visits = tidy(form.name), form.visits.replace(",", "").strip()
    rows = _rows(sheet, name)
    if not name or (not rows and not (name[0].isalnum() and len(name) <= _MAX_NAME)):
        raise UsageError(f"Give the city's name, starting with a letter, in at most {_MAX_NAME} characters.")
    if rows and not form.was:
        raise UsageError(f"{rows[0].cells['city']} is already in the calendar. Change it there.")
    if form.was != _version(rows):
        now = f"it launches on {rows[0].cells['launch_date']}, in {rows[0].cells['timezone']}" if rows else "it is gone"
        raise UsageError(f"Someone changed {name} while you were editing: now {now}. Yours is below, and is not saved.")
    zone = {zone.lower(): zone for zone in _zones()}.get(form.timezone.strip().lower(), form.timezone.strip())
    if not is_zone(zone):
        raise UsageError(f"Choose a time zone from the list, such as Asia/Kolkata.{did_you_mean(zone, _zones())}")
    if visits and not (visits.isascii() and visits.isdecimal() and len(visits) < 10):
        raise UsageError("Visits a day must be a whole number, or empty.")
    day, name = parse_day(form.launch_date, "The launch"), rows[0].cells["city"] if rows else name
    cells = {"city": name, "timezone": zone, "launch_date": str(day), "expected_daily_visits": visits}
    return city_on(sheet.inputs.settings, name, zone, day), cells


def _told(old: Row | None, city: City, cells: Cells) -> str:
    if old is None:
        return f"Added {city.name} to the calendar, to launch on {long_date(city.launch_date)}"
    if old.is_sound and (before := old.checked["launch_date"]) != city.launch_date:
        return f"Moved the launch from {long_date(before)} to {long_date(city.launch_date)}"
    return f"Set the time zone to {city.timezone}, and visits a day to {cells['expected_daily_visits'] or 'unknown'}"


def _rows(sheet: Sheet, name: str) -> list[Row]:
    """Returns the city's rows, with the one in force first."""
    rows = [row for row in sheet.rows if city_key(row.cells["city"]) == city_key(name)]
    return sorted(rows, key=lambda row: row.checked.get("row_status") != "kept")


def _version(rows: list[Row]) -> str:
    return key_of({row.key: "row" for row in rows}) if rows else ""


@cache
def _zones() -> list[str]:
    return sorted(filter(lambda zone: zone != "localtime", available_timezones()))
