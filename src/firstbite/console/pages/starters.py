"""The starter lists: change a row in place, or download the sheet and upload it again."""

from collections.abc import Sequence
from itertools import product
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from pydantic import BaseModel

from firstbite.console import history, starters
from firstbite.console.context import PAGE_SIZE, Context, download, link, paged
from firstbite.console.overview import Overview
from firstbite.console.sheets import Cells, Edit, Row, key_of, tidy
from firstbite.console.starters import MAX_UPLOAD_BYTES, Pick, RowChecker, city_rows, describe
from firstbite.console.state import exclusively
from firstbite.console.wording import count
from firstbite.errors import NotReadyError, UsageError
from firstbite.ingest.tables import STARTER_LISTS
from firstbite.launch.starter_sheet import CHOICES, MAX_ROWS, Mistake
from firstbite.launch.starter_template import as_csv, as_workbook

router = APIRouter()
_COLUMNS = [column.name for column in STARTER_LISTS.columns]
_NEW = "new"
_MAX_CELL = 300
_MATCHES = 8


class Changes(BaseModel):
    added: list[dict[str, str]]
    removed: list[str]


async def _posted_cells(request: Request) -> Cells:
    form = await request.form()
    # A button beside a mistake sends its fix as COLUMN=VALUE.
    column, _, fix = str(form.get("fix", "")).partition("=")
    return {name: tidy(fix if name == column else str(form.get(name, "")))[:_MAX_CELL] for name in _COLUMNS}


@router.get("/starters")
def lists(context: Context, edit: str = "", area: str = "", meal: str = "", page: int = 1) -> Response:
    picks = context.backend.picks(context.city)
    if row := next((pick.row for pick in picks if pick.row.key == edit), None):
        return _page(context, page, edit, row.cells)
    rank = 1 + sum((pick.area, pick.meal) == (area, meal) for pick in picks)
    cells = dict.fromkeys(_COLUMNS, "") | {"area": area, "meal": meal, "rank": str(rank)}
    return _page(context, page, edit and _NEW, cells)


@router.get("/starters/search")
def search(context: Context, q: str = "") -> list[dict[str, str]]:
    checker, directory = _checker(context), context.backend.directory(context.city)
    matches = [match for match in directory.search(q[:_MAX_CELL]) if match.restaurant_id in checker.catalogue.index]
    return [
        {
            "value": checker.reader.spelling(match),
            "name": directory.name(match.restaurant_id),
            "about": " · ".join(filter(None, (match.area, ", ".join(match.cuisines[:3])))),
        }
        for match in matches[:_MATCHES]
    ]


@router.post("/starters/save")
def save(
    context: Context, posted: Annotated[Cells, Depends(_posted_cells)], key: Annotated[str, Form()] = _NEW
) -> Response:
    cells, checker = {**posted, "city": context.city}, _checker(context)
    if not any(cells[choice] for choice in CHOICES):
        return _page(context, 1, key, cells, [Mistake("Name a restaurant, a cuisine, a dish or a highest price.")])
    with exclusively(context.backend.store):
        sheet, rows = context.backend.sheet(STARTER_LISTS), _rows(context)
        old = next((row for row in rows if row.key == key), None)
        if key != _NEW and old is None:
            clash = "Someone changed or removed this row meanwhile. Theirs is kept. Save again to add yours too."
            return _page(context, 1, _NEW, cells, [Mistake(clash)])
        try:
            draft, files = sheet.drafted([Edit(old, cells)])
        except UsageError as error:
            return _page(context, 1, key, cells, [Mistake(str(error))])
        before = {row.key for row in rows if row is not old}
        new = [checker.pick(row) for row in city_rows(draft, context.city, _cities(context)) if row.key not in before]
        if not new:
            return _page(context, 1, key, cells, [Mistake("The lists already have this very row.")])
        # A faulty row may be mended a step at a time. A sound one must not become faulty, which would stop them all.
        if new[0].mistakes and not (old and len(new[0].mistakes) < len(checker.pick(old).mistakes)):
            return _page(context, 1, key, cells, new[0].mistakes)
        text = f"Changed the starter row {describe(old.cells)} to" if old else "Added the starter row"
        history.record(
            context.backend.store,
            context.user,
            context.city,
            f"{text} {describe(cells)}",
            earlier_files=sheet.write(files),
        )
    return _saved(context, f"Saved {describe(cells)}.")


@router.post("/starters/remove")
def remove(context: Context, key: Annotated[str, Form()]) -> Response:
    with exclusively(context.backend.store):
        if not (rows := [row for row in _rows(context) if row.key == key]):
            raise NotReadyError("Someone has already changed or removed that row. Look at the lists again.")
        earlier = context.backend.sheet(STARTER_LISTS).save([Edit(row, None) for row in rows])
        text = f"Removed the starter row {describe(rows[0].cells)}"
        history.record(context.backend.store, context.user, context.city, text, earlier_files=earlier)
    return _saved(context, f"{text}.")


@router.get("/starters/download")
def download_sheet(context: Context, kind: Literal["xlsx", "csv"] = "xlsx") -> Response:
    current, write = [row.cells for row in _rows(context)], as_workbook if kind == "xlsx" else as_csv
    data = write(_checker(context).catalogue, current, starters.remember_copy(context.backend.store, current))
    return download(data, f"starter-lists-{context.city}.{kind}")


@router.post("/starters/upload")
def review_upload(context: Context, sheet: UploadFile) -> Response:
    backend, checker, data = context.backend, _checker(context), sheet.file.read(MAX_UPLOAD_BYTES + 1)
    upload = starters.read_upload(sheet.filename or "", data, backend.inputs(), list(backend.calendar().values()))
    uploaded = {row.key: row for row in city_rows(upload, context.city, _cities(context))}
    if len(uploaded) > MAX_ROWS:
        raise UsageError(f"That sheet has {len(uploaded):,} rows for {context.city}, and a city can have {MAX_ROWS:,}.")
    others = sum(bool(city_rows(upload, city, _cities(context))) for city in _cities(context) if city != context.city)
    if others and not uploaded:
        raise UsageError(
            f"That sheet has rows for another city, and none for {context.city}. Upload it on that city's page."
        )
    current = {row.key: row for row in _rows(context)}
    downloaded = starters.keys_when_downloaded(backend.store, upload)
    base = current.keys() if downloaded is None else downloaded
    added = [checker.pick(row) for key, row in uploaded.items() if key not in base and key not in current]
    removed = [checker.pick(row) for key, row in current.items() if key in base and key not in uploaded]
    changes = Changes(added=[dict(pick.row.cells) for pick in added], removed=[pick.row.key for pick in removed])
    return context.city_page(
        "starters_upload.html",
        added=sorted(added, key=lambda pick: not pick.mistakes),
        removed=removed,
        changed_meanwhile=len(current.keys() ^ base),
        other_cities=others,
        changes=changes.model_dump_json(),
    )


@router.post("/starters/apply")
def apply_upload(context: Context, changes: Annotated[str, Form()]) -> Response:
    try:
        wanted = Changes.model_validate_json(changes)
    except ValueError:
        raise UsageError("The changes did not arrive whole. Upload the sheet again.") from None
    added = [{name: tidy(cells.get(name, "")) for name in _COLUMNS} for cells in wanted.added[:MAX_ROWS]]
    text = f"Uploaded starter lists: {count(len(added), 'row')} added, {len(wanted.removed):,} removed"
    with exclusively(context.backend.store):
        if edits := starters.merge(_rows(context), added, set(wanted.removed)):
            earlier = context.backend.sheet(STARTER_LISTS).save(edits)
            history.record(context.backend.store, context.user, context.city, text, earlier_files=earlier)
    return _saved(context, f"{text}.")


def _saved(context: Context, notice: str) -> Response:
    return context.done(f"{notice} Feeds follow from the next night.", link("/starters", city=context.city))


def _cities(context: Context) -> list[str]:
    return list(context.backend.calendar())


def _rows(context: Context) -> list[Row]:
    return city_rows(context.backend.sheet(STARTER_LISTS), context.city, _cities(context))


def _checker(context: Context) -> RowChecker:
    if checker := context.backend.checker(context.city):
        return checker
    raise NotReadyError(
        f"{context.city} needs a row in the calendar and its restaurants before it can have starter lists."
    )


def _page(context: Context, page: int, editing: str, cells: Cells, mistakes: Sequence[Mistake] = ()) -> Response:
    backend, checker = context.backend, context.backend.checker(context.city)
    meals = ["", *checker.catalogue.meals] if checker else []

    def order(pick: Pick) -> tuple[object, ...]:
        meal = meals.index(pick.meal) if pick.meal in meals else 0
        return not pick.mistakes, pick.area.lower(), meal, pick.row.checked.get("rank") or MAX_ROWS

    picks = sorted({pick.row.key: pick for pick in backend.picks(context.city)}.values(), key=order)
    keys = [pick.row.key for pick in picks]
    if editing in keys:
        page = keys.index(editing) // PAGE_SIZE + 1
        mistakes = mistakes or (picks[keys.index(editing)].mistakes if key_of(cells) == editing else [])
    areas = checker.reader.areas if checker else []
    coverage = dict.fromkeys(product(areas, meals[1:]), 0)
    for pick in picks:
        if not pick.mistakes and not pick.is_shut:
            for cell in product([pick.area] if pick.area else areas, [pick.meal] if pick.meal else meals[1:]):
                coverage[cell] = coverage.get(cell, 0) + 1
    return context.city_page(
        "starters.html",
        400 if context.request.method == "POST" else 200,
        sheet=backend.sheet(STARTER_LISTS),
        checker=checker,
        week=Overview(backend, context.city).week,
        page=paged(picks, page),
        wrong=sum(bool(pick.mistakes) for pick in picks),
        coverage=coverage,
        editing=editing if editing in keys or not editing else _NEW,
        cells=cells,
        mistakes=mistakes,
        max_upload=MAX_UPLOAD_BYTES,
    )
