"""Turns the difference between what is so and what a destination was last told into messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from firstbite.alerts.conditions import FEEDS, SUMMARY, Alert, Conditions
from firstbite.store.files import city_key

_NAMED_CITIES = 3


class Message(NamedTuple):
    title: str
    body: str
    kind: Literal["info", "success", "warning", "failure"]  # As Apprise names them.
    changes: Mapping[str, Alert | None]  # To the destination's open alerts, once it has the message.


def due_messages(state: Conditions, teams: Iterable[str], told: Mapping[str, Alert]) -> Iterator[Message]:
    current = {alert.key: alert for alert in state.alerts}
    new = [
        alert
        for key, alert in current.items()
        if alert.team in teams and not (key in told and set(alert.causes) <= set(told[key].causes))
    ]
    cleared = [
        alert
        for key, alert in told.items()
        if key not in current and alert.topic != SUMMARY and city_key(alert.city) not in state.unknown
    ]
    for alerts in _by_title(cleared):
        lines = [f"{alert.city}: {alert.subject or 'this'} is back to normal." for alert in alerts]
        yield Message(f"Cleared: {_title(alerts)}", "\n".join(lines), "success", {alert.key: None for alert in alerts})
    for alerts in _by_title(sorted(new, key=lambda alert: (alert.topic == SUMMARY, alert.topic != FEEDS))):
        cities = defaultdict(list)
        for alert in alerts:
            cities[alert.text].append(alert.city)
        parts = [f"{', '.join(names)}\n{text}" for text, names in cities.items()]
        parts += dict.fromkeys(alert.advice for alert in alerts if alert.advice)
        topic, changes = alerts[0].topic, {alert.key: alert for alert in alerts}
        yield Message(
            _title(alerts),
            "\n\n".join(parts),
            "info" if topic == SUMMARY else "failure" if topic == FEEDS else "warning",
            changes,
        )


def _by_title(alerts: Iterable[Alert]) -> Iterable[list[Alert]]:
    """One cause, such as a stopped scheduler, may touch a hundred cities. It is still one message."""
    groups = defaultdict(list)
    for alert in alerts:
        groups[alert.title].append(alert)
    return groups.values()


def _title(alerts: list[Alert]) -> str:
    cities = list(dict.fromkeys(alert.city for alert in alerts))
    return f"{alerts[0].title} ({', '.join(cities) if len(cities) <= _NAMED_CITIES else f'{len(cities)} cities'})"
