"""The daily reports, and the other pages that runs leave in the store."""

import mimetypes
import re
from datetime import date

from fastapi import APIRouter, HTTPException, Response

from firstbite.console.context import Context, download
from firstbite.store.reports import report_path

router = APIRouter()
_STORED = re.compile(r"(reports|runs/[\w-]+/data_docs)(/[^./\\\0][^/\\\0]*)+")
# A stored page runs no script, whatever got into it.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; form-action 'none'"


@router.get("/reports")
def reports(context: Context, day: date | None = None) -> Response:
    days = context.backend.report_days(context.city)
    if day and day not in days:
        raise HTTPException(404, f"{context.city} has no report for that day.")
    day = day or next(iter(days), None)
    return context.city_page("reports.html", days=days, day=day, stored=day and report_path(context.city, day))


@router.get("/reports/figures")
def figures(context: Context, day: date) -> Response:
    return download(context.backend.store.read(report_path(context.city, day, "csv")), f"{context.city}-{day}.csv")


@router.get("/pages/{path:path}")
def stored_page(context: Context, path: str) -> Response:
    if not _STORED.fullmatch(path) or not context.backend.store.exists(f"private/{path}"):
        raise HTTPException(404, "The store has no such page. Its run may not have ended, or it may have been pruned.")
    kind = mimetypes.guess_file_type(path)[0] or "application/octet-stream"
    return Response(context.backend.store.read(f"private/{path}"), 200, {"Content-Security-Policy": _POLICY}, kind)
