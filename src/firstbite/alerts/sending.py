"""Sends the messages that are due, and keeps in the store what each destination has been told."""

import time
from dataclasses import dataclass, field
from datetime import datetime

from firstbite.alerts.conditions import Alert, conditions
from firstbite.alerts.destinations import Destination, destinations
from firstbite.alerts.messages import Message, due_messages
from firstbite.alerts.settings import AlertSettings
from firstbite.errors import FirstbiteError, NotReadyError
from firstbite.store.files import Files
from firstbite.store.formats import Versioned
from firstbite.store.log import Log

FOLDER = "private/alerts"
_LEASE_SECONDS = 120  # It is renewed after each message, so it runs out only for a sender that was killed.
_PATIENCE_SECONDS = 30
_ENTRIES_KEPT = 100


class Told(Versioned):
    alerts: dict[str, dict[str, Alert]] = {}  # The open ones, by the keys of the destination and of the alert.
    busy_until: float = 0  # A night and a schedule may both be sending, and take turns.


@dataclass
class Delivery:
    sent: list[str] = field(default_factory=list)
    problems: list[FirstbiteError] = field(default_factory=list)


def send_due(files: Files, settings: AlertSettings, now: datetime) -> Delivery:
    """A message is recorded once it is delivered, so one that fails is tried again by the next call."""
    log, (places, errors) = Log(files, FOLDER, Told), destinations(settings)
    delivery, due = Delivery(problems=[*errors]), _take_turn(log, places, settings, now)
    if not due:
        return delivery
    footer = f"\n\n{settings.console_url}" if settings.console_url else ""
    try:
        for place, messages in due:
            for message in messages:
                if not place.send(message.title, message.body + footer, message.kind):
                    remedy = "Check the URL and its server with `firstbite alerts --test`. The next call tries again."
                    delivery.problems.append(NotReadyError(f"{place.label} did not take “{message.title}”. {remedy}"))
                    break
                _record(log, place, message)
                delivery.sent.append(f"Sent to {place.label}: {message.title}")
    finally:
        log.commit(lambda told: Told(alerts=told.alerts if told else {}))
    newest = log.read().number
    for name in files.names(FOLDER):
        if (stem := name.removesuffix(".json")).isdecimal() and int(stem) <= newest - _ENTRIES_KEPT:
            files.delete(f"{FOLDER}/{name}")
    return delivery


def _take_turn(
    log: Log[Told], places: list[Destination], settings: AlertSettings, now: datetime
) -> list[tuple[Destination, list[Message]]]:
    """Returns the messages that are due. If there are any, no other sender starts until the turn is ended."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        head = log.read()
        if (told := head.entry or Told()).busy_until > time.time():
            time.sleep(0.5)
            continue
        state = conditions(log.files, settings, now)
        due = [(place, list(due_messages(state, place.teams, told.alerts.get(place.key, {})))) for place in places]
        if not any(messages for _, messages in due):
            return []
        busy = Told(alerts=told.alerts, busy_until=time.time() + _LEASE_SECONDS)
        if log.files.create(log.path(head.number + 1), busy.to_bytes()):
            return due
    raise NotReadyError("Another process is sending alerts. The next call sends whatever it leaves.")


def _record(log: Log[Told], place: Destination, message: Message) -> None:
    def decide(told: Told | None) -> Told:
        before = told.alerts if told else {}
        after = {key: alert for key, alert in {**before.get(place.key, {}), **message.changes}.items() if alert}
        return Told(alerts=before | {place.key: after}, busy_until=time.time() + _LEASE_SECONDS)

    log.commit(decide)
