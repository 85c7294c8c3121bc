"""The places that messages go to, through Apprise. A URL is never printed or stored."""

import hashlib
import logging
import re
from dataclasses import dataclass

import apprise

from firstbite.alerts.conditions import Team
from firstbite.alerts.settings import AlertSettings
from firstbite.errors import UsageError

_SECONDS = 20  # For one message.
_NO_BRACKETS = str.maketrans("<>", "\u2039\u203a")  # In Slack, <!channel> in a restaurant's name would call everyone.


@dataclass(frozen=True)
class Destination:
    key: str  # A hash of the URL with its secrets masked, so that a new password keeps what was sent.
    label: str
    teams: tuple[Team, ...]
    service: apprise.NotifyBase

    def send(self, title: str, body: str, kind: str) -> bool:
        title, body = (
            re.sub(r"@(?=everyone|here|channel|all)", "@\u200b", text.translate(_NO_BRACKETS))
            for text in (" ".join(title.split()), body)
        )
        notifier = apprise.Apprise(self.service)
        return bool(notifier.notify(body, title, notify_type=kind, body_format="text", timeout=_SECONDS))


def destinations(settings: AlertSettings) -> tuple[list[Destination], list[UsageError]]:
    """Returns those that can be used, and an error for each URL that cannot."""
    # Apprise's own log quotes URLs and servers' answers.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(app_id="firstbite", app_desc="firstbite", image_url_mask="", image_url_logo="")
    lists: list[tuple[str, str, tuple[Team, ...]]] = [
        (
            "ALERT",
            settings.alert_urls.get_secret_value(),
            ("data",) if settings.launch_team_urls else ("data", "launch"),
        ),
        ("LAUNCH_TEAM", settings.launch_team_urls.get_secret_value(), ("launch",)),
    ]
    usable: dict[str, Destination] = {}
    errors = []
    for name, urls, teams in lists:
        for number, url in enumerate(dict.fromkeys(filter(None, re.split(r",?\s+|,(?=\w+://)", urls))), start=1):
            label = f"URL {number} of FIRSTBITE_{name}_URLS"
            if (service := apprise.Apprise.instantiate(url, asset=asset)) is None:
                errors.append(UsageError(f"{label} is not one that Apprise knows. See docs/alerts.md."))
                continue
            key = hashlib.sha256(f"{name} {service.url(privacy=True)}".encode()).hexdigest()[:16]
            while key in usable:  # The URLs differ only in their secrets.
                key += "+"
            usable[key] = Destination(key, f"{label} ({service.service_name})", teams, service)
    return list(usable.values()), errors
