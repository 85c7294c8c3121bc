"""The launch check, nights and backfills: starting them, following them, and stopping them."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse

from firstbite.console import history
from firstbite.console.context import Context, download, link
from firstbite.console.jobs import Job, Kind, start_job
from firstbite.console.sheets import tidy
from firstbite.console.state import exclusively
from firstbite.console.wording import long_date, parse_day
from firstbite.errors import UsageError
from firstbite.store.reports import launch_check_path

router = APIRouter()
Text = Annotated[str, Form(max_length=500)]
_MAX_DAYS = 400


@router.get("/check")
def check_page(context: Context) -> Response:
    path = launch_check_path(context.city)
    return context.city_page(
        "check.html", job=_newest_check(context), stored=path if context.backend.store.exists(path) else None
    )


@router.post("/check")
def start_check(context: Context, day: Text = "") -> Response:
    last = parse_day(day, "The last day of data") if day else None
    _start(context, "check", ["launch-check", *[f"--date={last}"] * bool(last)], (None, last))
    return RedirectResponse(link("/check", city=context.city), 303)


@router.get("/rebuild")
def rebuild_page(context: Context) -> Response:
    return _rebuild_page(context)


@router.post("/rebuild/night")
def start_night(context: Context, day: Text = "", early: Text = "") -> Response:
    try:
        last = parse_day(day, "The night")
        if last > _yesterday(context) and not early:
            return _rebuild_page(context, day=day, early="night")
        return _follow(_start(context, "night", ["run", f"--date={last}"], (None, last)))
    except UsageError as error:
        return _rebuild_page(context, day=day, error=str(error))


@router.post("/rebuild/backfill")
def start_backfill(
    context: Context, first: Text = "", last: Text = "", reason: Text = "", dry_run: Text = "", early: Text = ""
) -> Response:
    typed = {"first": first, "last": last, "reason": reason}
    try:
        days = parse_day(first, "The first day"), parse_day(last, "The last day")
        if days[0] > days[1]:
            raise UsageError(f"The first day, {long_date(days[0])}, is after the last. Swap them.")
        if (days[1] - days[0]).days >= _MAX_DAYS:
            raise UsageError(f"A backfill takes at most {_MAX_DAYS} days. Check the years.")
        if days[1] > _yesterday(context) and not (early or dry_run):
            return _rebuild_page(context, **typed, early="backfill")
        note = f"{context.user}: {tidy(reason) or 'no reason given'}"
        command = ["backfill", f"--from={days[0]}", f"--to={days[1]}", f"--reason={note}", "--json"]
        kind: Kind = "dry run" if dry_run else "backfill"
        return _follow(_start(context, kind, command + ["--dry-run"] * bool(dry_run), days, tidy(reason)))
    except UsageError as error:
        return _rebuild_page(context, **typed, error=str(error))


@router.get("/job")
def job_page(context: Context, id: str) -> Response:
    job = _job(context, id)
    if (newest := _newest_check(context)) and newest.job_id == job.job_id:
        return RedirectResponse(link("/check", city=context.city), 303)  # Its full result is there.
    return context.city_page("job.html", job=job)


@router.get("/job/log")
def job_log(context: Context, id: str) -> Response:
    job = _job(context, id)
    return download(f"{job.stderr}\n{job.stdout}\nExit code {job.exit_code}\n".encode(), f"firstbite-{job.job_id}.txt")


@router.post("/job/stop")
def stop(context: Context, id: str) -> Response:
    if (job := _job(context, id)).status == "running":
        context.backend.store.write(job.stop_path, b"")
        history.record(context.backend.store, context.user, job.city, f"Stopped: {job.title}", job_id=job.job_id)
    return _follow(job)


def _newest_check(context: Context) -> Job | None:
    return next((job for job in context.backend.jobs(context.city) if job.kind == "check"), None)


def _job(context: Context, job_id: str) -> Job:
    for job in context.backend.jobs(context.city):
        if job.job_id == job_id:
            return job
    raise HTTPException(404, "That run is no longer kept.")


def _start(
    context: Context, kind: Kind, command: Sequence[str], days: tuple[date | None, date | None], reason: str = ""
) -> Job:
    backend, city = context.backend, context.city
    with exclusively(backend.store):
        if running := next((job for job in backend.jobs(city) if job.status == "running"), None):
            if (running.kind, running.first_day, running.last_day) == (kind, *days):
                return running  # A second click, or a colleague with the same idea.
            raise UsageError(f"{running.user} is running this for {city}: {running.title}. Wait for it to end.")
        job = start_job(
            backend.store, kind, city, context.user, [*command, f"--city={city}", *backend.command_options], days
        )
        history.record(backend.store, context.user, city, f"Started: {job.title}", reason=reason, job_id=job.job_id)
    return job


def _follow(job: Job) -> Response:
    return RedirectResponse(link("/job", city=job.city, id=job.job_id), 303)


def _yesterday(context: Context) -> date:
    return context.backend.today(context.backend.calendar().get(context.city)) - timedelta(1)


def _rebuild_page(context: Context, **typed: str) -> Response:
    day = str(_yesterday(context))
    form = {"day": day, "first": day, "last": day, "reason": "", "error": "", "early": ""} | typed
    return context.city_page(
        "rebuild.html", 400 if typed else 200, form=form, jobs=context.backend.jobs(context.city)[:20]
    )
