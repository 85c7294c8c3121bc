"""What every request passes first: it is admitted or refused before its body is read, and it is counted."""

import hmac
import ipaddress
import logging
import time
import traceback
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from firstbite.serve import metrics
from firstbite.serve.problems import TOO_LARGE, problem
from firstbite.serve.schemas import MAX_BODY_BYTES

logger = logging.getLogger("firstbite")

_OPEN_PATHS = ("/healthz", "/openapi.json")


class Gateway:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), None

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_and_note)
        except Exception as error:
            # An exception's message often quotes a value of the request, so only its kind and place are logged.
            logger.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            if status is None:
                await problem(500, "A fault of firstbite's. The service's log says where.")(
                    scope, receive, send_and_note
                )
        metrics.count(scope["path"], status or 500, time.perf_counter() - started)
        return None

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if scope["path"] in _OPEN_PATHS:
            return None
        if self._token:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode("latin-1"), self._token.encode()):
                message = "Authorization: must be Bearer and the service's FIRSTBITE_SERVE_TOKEN."
                return problem(401, message, {"WWW-Authenticate": "Bearer"})
        elif not _is_loopback(headers.get("host", "localhost")):
            # A web page can point its own name at 127.0.0.1, and would then read users' feeds.
            return problem(403, "Host: must be localhost. To serve under a name, set FIRSTBITE_SERVE_TOKEN.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return problem(413, TOO_LARGE)
        return None


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
