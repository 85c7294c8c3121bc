"""One signed-in person's request, and the ways to answer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from firstbite.console import wording
from firstbite.console.access import form_token
from firstbite.console.backend import Backend
from firstbite.console.restaurants import name_of
from firstbite.store.files import city_key
from firstbite.store.simulated import is_simulated
from firstbite.words import did_you_mean

PAGE_SIZE = 50


def link(path: str, /, **query: object) -> str:
    """Returns an address. Names go in the query, where any character is safe."""
    given = {name: value for name, value in query.items() if value is not None and value is not False}
    return f"{path}?{urlencode(given)}" if given else path


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("firstbite.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"link": link}
TEMPLATES.filters |= {
    "ago": wording.ago,
    "counted": wording.count,
    "date": wording.long_date,
    "name": name_of,
    "number": "{:,.0f}".format,
    "percent": lambda share: f"{round(100 * share, 1):g}%",
    "plainly": wording.plainly,
}


def render(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    shared = {"request": request, "token": form_token(request), "user": None, "city": None, "is_simulated": False}
    page = TEMPLATES.get_template(template).render(shared | {"notice": request.session.pop("notice", None)} | values)
    return HTMLResponse(page, status)


def download(data: bytes, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(data, media_type="application/octet-stream", headers={"Content-Disposition": disposition})


class Page[T](NamedTuple):
    rows: Sequence[T]
    number: int
    last: int
    total: int


def paged[T](rows: Sequence[T], number: int) -> Page[T]:
    last = max(1, -(-len(rows) // PAGE_SIZE))
    number = min(max(number, 1), last)
    return Page(rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, last, len(rows))


@dataclass
class _Context:
    request: Request
    backend: Backend
    user: str

    @cached_property
    def city(self) -> str:
        """The city that the address names, as the calendar spells it."""
        written, names = self.request.query_params.get("city", "")[:200], self.backend.city_names()
        for name in names:
            if city_key(name) == city_key(written):
                return name
        raise HTTPException(404, f"There is no city called {written or 'that'}.{did_you_mean(written, names)}")

    def page(self, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
        shared = {"user": self.user, "is_simulated": is_simulated(self.backend.inputs().source)}
        return render(self.request, template, status, **shared, **values)

    def city_page(self, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
        return self.page(template, status, city=self.city, **values)

    def done(self, notice: str, address: str) -> RedirectResponse:
        """Goes on to a page that can be reloaded without doing the thing twice."""
        self.request.session["notice"] = notice[:400]
        return RedirectResponse(address, 303)


def _context(request: Request) -> _Context:
    return _Context(request, request.app.state.backend, request.app.state.access.user(request))


Context = Annotated[_Context, Depends(_context)]
