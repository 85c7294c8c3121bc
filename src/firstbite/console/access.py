"""Who may use the console: whoever has the team's password, or whoever the company's sign-in proxy names."""

import hmac
import secrets
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from firstbite.errors import UsageError

MAX_NAME = 80
_MIN_PASSWORD = 12
_GUESSES_A_MINUTE = 10
_LOOPBACK = ("127.0.0.0/8", "::1")


class SignInRequired(Exception):
    pass


@dataclass
class Access:
    secret: bytes
    chosen_password: str | None = None
    user_header: str | None = None
    trusted_proxies: Sequence[str] = ()
    public_url: str | None = None
    _wrong_guesses: deque[float] = field(default_factory=lambda: deque(maxlen=_GUESSES_A_MINUTE))

    def __post_init__(self) -> None:
        if self.chosen_password and len(self.chosen_password) < _MIN_PASSWORD:
            raise UsageError(f"FIRSTBITE_CONSOLE_PASSWORD needs at least {_MIN_PASSWORD} characters.")
        if self.user_header and not self.public_url:
            raise UsageError("--user-header needs --public-url, the address at which people open the proxy.")
        url = urlsplit(self.public_url or "http://localhost")
        if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/"):
            raise UsageError("--public-url must be an address with no path, such as https://launch.example.com.")
        try:
            self._proxies = [ip_network(network, strict=False) for network in self.trusted_proxies or _LOOPBACK]
        except ValueError as error:
            raise UsageError(f"--trusted-proxy: {error}. Write it as 10.0.0.5 or 10.0.0.0/24.") from None
        self._hosts = {url.hostname, "localhost", "127.0.0.1", "::1"}

    @property
    def password(self) -> str:
        return self.chosen_password or self.derive("password")[:24]

    @property
    def session_key(self) -> str:
        """Depends on the password, so that changing it signs everyone out."""
        return self.derive(f"session {self.password}")

    def user(self, request: Request) -> str:
        if not self.user_header:
            if "user" not in request.session:
                raise SignInRequired
            return str(request.session["user"])
        is_from_proxy = request.client and any(ip_address(request.client.host) in net for net in self._proxies)
        names = request.headers.getlist(self.user_header)
        # A site that points its own name at this machine could otherwise send the header from a visitor's browser.
        if not is_from_proxy or request.url.hostname not in self._hosts or len(names) != 1 or not names[0].strip():
            raise HTTPException(403, f"Open the console through your company's sign-in, at {self.public_url}.")
        return names[0].encode("latin-1").decode(errors="replace").strip()[:MAX_NAME]

    def is_password(self, typed: str) -> bool:
        guesses = self._wrong_guesses
        if len(guesses) == guesses.maxlen and guesses[0] > time.monotonic() - 60:
            raise HTTPException(429, "Too many wrong passwords were tried. Wait a minute, and try again.")
        if not (is_right := hmac.compare_digest(typed.encode(), self.password.encode())):
            guesses.append(time.monotonic())
        return is_right

    def derive(self, purpose: str) -> str:
        return hmac.new(self.secret, purpose.encode(), "sha256").hexdigest()


def form_token(request: Request) -> str:
    """Returns the value that every form sends back, which another site cannot know."""
    if "token" not in request.session:
        request.session["token"] = secrets.token_urlsafe(24)
    return str(request.session["token"])


async def refuse_cross_site(request: Request) -> None:
    if request.method == "POST":
        sent = str((await request.form()).get("token", ""))
        is_foreign = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
        if is_foreign or not hmac.compare_digest(sent.encode(), form_token(request).encode()):
            raise HTTPException(403, "This form is too old, or came from another site. Reload its page, and try again.")
