"""Turns each failure into an answer with one `error` field."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from firstbite.errors import FirstbiteError, UsageError
from firstbite.serve.schemas import MAX_BODY_BYTES

TOO_LARGE = f"body: is over {MAX_BODY_BYTES:,} bytes. Send less in one request."
_MOST_FINDINGS = 10


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": message}), status, headers, "application/json")


def answer_failures(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):  # FastAPI parses nothing else, which keeps out the forms of other sites.
            return problem(415, "Content-Type: must be application/json.")
        return problem(422, "; ".join(map(_describe, error.errors()[:_MOST_FINDINGS])))

    @app.exception_handler(FirstbiteError)
    async def expected(_: Request, error: FirstbiteError) -> Response:
        if isinstance(error, UsageError):
            return problem(422, str(error))
        return problem(503, str(error), {"Retry-After": "1"})

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        messages = {400: "body: is not JSON in UTF-8, or is nested too deeply.", 413: TOO_LARGE}
        return problem(error.status_code, messages.get(error.status_code, error.detail), error.headers)


def _describe(finding: Mapping[str, Any]) -> str:
    if finding["type"] == "json_invalid":
        return f"body: is not JSON, from character {finding['loc'][1]}"
    field = ".".join(str(part)[:100] for part in finding["loc"][1:]) or "body"
    reason = "is not a known name" if finding["type"] == "extra_forbidden" else finding["msg"]
    return f"{field}: {reason.removeprefix('Value error, ')}"
