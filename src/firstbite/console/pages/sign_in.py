"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from firstbite.console.access import MAX_NAME
from firstbite.console.context import render
from firstbite.console.sheets import tidy

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request, password: str = "", next: str = "/") -> Response:
    if request.app.state.access.user_header or "user" in request.session:
        return RedirectResponse(_within_site(next), 303)
    return render(request, "sign_in.html", name="", password=password, next=next, error=None)


@router.post("/sign-in")
def sign_in(
    request: Request,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    if not request.app.state.access.is_password(password):
        error = "That is not the team's password. Ask whoever started the console."
        return render(request, "sign_in.html", 401, name=name, password="", next=next, error=error)
    if not tidy(name):
        return render(request, "sign_in.html", 400, name="", password=password, next=next, error="Give your name.")
    request.session.clear()
    request.session["user"] = tidy(name)[:MAX_NAME]
    return RedirectResponse(_within_site(next), 303)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    request.session.clear()
    return RedirectResponse("/sign-in", 303)


def _within_site(address: str) -> str:
    return address if re.fullmatch(r"/\w[!-~]*", address) else "/"
