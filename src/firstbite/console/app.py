"""Puts the console together: its routes, its protections, and a plain page for anything that goes wrong."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware

from firstbite.console.access import Access, SignInRequired, refuse_cross_site
from firstbite.console.backend import Backend
from firstbite.console.context import TEMPLATES, link
from firstbite.console.pages import calendar, cities, feeds, history, jobs, releases, reports, sign_in, starters
from firstbite.console.starters import MAX_UPLOAD_BYTES
from firstbite.errors import FirstbiteError, MissingError, NotReadyError, UsageError

_SESSION_SECONDS = 7 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def create_app(backend: Backend, access: Access) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=2 * MAX_UPLOAD_BYTES,  # Up to here, the upload's own page explains the limit.
        form_limits={"max_files": 1, "max_fields": 50, "max_part_size": MAX_UPLOAD_BYTES},
        dependencies=[Depends(refuse_cross_site)],
    )
    app.state.backend, app.state.access = backend, access
    for module in sign_in, cities, calendar, starters, jobs, feeds, reports, releases, history:
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.get("/healthz")(lambda: PlainTextResponse("ok"))
    for kind in SignInRequired, FirstbiteError, HTTPException, RequestValidationError, Exception:
        app.add_exception_handler(kind, _explain)
    app.middleware("http")(_protect)
    app.add_middleware(
        SessionMiddleware,
        secret_key=access.session_key,
        # Cookies ignore the port, and one machine may run the consoles of several stores.
        session_cookie=f"firstbite-{access.derive('cookie')[:8]}",
        max_age=_SESSION_SECONDS,
        https_only=(access.public_url or "").startswith("https:"),
    )
    return app


async def _protect(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case SignInRequired():
            address = request.scope["raw_path"].decode() + f"?{request.url.query}" * bool(request.url.query)
            return RedirectResponse(link("/sign-in", next=request.method == "GET" and address != "/" and address), 303)
        case HTTPException(status_code=404 | 405, detail="Not Found" | "Method Not Allowed"):
            status, message = error.status_code, "There is no such page. Check the address."
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            names = ", ".join(dict.fromkeys(str(finding["loc"][-1]) for finding in error.errors()))
            status, message = 400, f"This is missing, too long or of the wrong kind: {names}. Go back, and check it."
        case FirstbiteError():
            status = {UsageError: 400, MissingError: 404, NotReadyError: 409}.get(type(error), 503)
            message = str(error)
        case _:
            status, message = (
                500,
                "This is a fault in firstbite. Tell the data team: the console's log has the details.",
            )
    return HTMLResponse(TEMPLATES.get_template("problem.html").render(status=status, message=message), status, _HEADERS)
