"""Tells the backend team whether their impression log can be trusted. It judges each city's last two weeks of log."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from scipy.special import ndtri

from firstbite.config import Experiment
from firstbite.engines import Engine
from firstbite.experiments.declared import put_arms, unknown_cities
from firstbite.experiments.slots import ALARM, TOLERATED, SlotAudit, audit_slots
from firstbite.explore.draw import POSITIONS, slot_chances
from firstbite.features.arrays import Array
from firstbite.store.formats import City

Row = dict[str, Any]
Verdicts = Iterator[tuple[bool, str]]  # Whether it is a problem, and what to say.

_TABLES = ("log_ends", "log_feeds", "log_joins", "log_cards", "log_arms", "log_newcomers")
_ENOUGH = 20  # With fewer rows, a share of them says little.
_SHARE_SLACK = 0.15  # Of the plan. People stop scrolling where they order, which moves the share a little.


@dataclass(frozen=True)
class LogFinding:
    city: str
    is_problem: bool
    message: str

    def __str__(self) -> str:
        return f"{self.city}: {self.message}"


def check_log(engine: Engine, cities: Mapping[str, City], experiments: Mapping[str, Experiment]) -> list[LogFinding]:
    put_arms(engine, experiments, cities)
    engine.build(*(f"experiments/{table}" for table in _TABLES))
    ends, feeds, joins, cards, arms, newcomers = (_by_city(engine, table) for table in _TABLES)
    audits = audit_slots(engine, "random", ((city, end["first_day"], end["last_day"]) for city, (end,) in ends.items()))
    findings = [LogFinding(city, True, message) for city, message in unknown_cities(experiments, cities)]
    for name in sorted(cities.keys() & ends.keys()):
        verdicts = [
            *_feeds(ends[name][0], feeds[name][0]),
            *(verdict for row in joins[name] for verdict in _joins(row, feeds[name][0])),
            *_shares(cities[name], experiments, cards[name], sum(row["restaurants"] for row in newcomers[name])),
            *_random_slice(audits.get(name, SlotAudit())),
            *(verdict for row in arms[name] for verdict in _arms(row)),
        ]
        findings += [LogFinding(name, *verdict) for verdict in verdicts]
    return findings


def _by_city(engine: Engine, table: str) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in engine.rows(f"SELECT * FROM {table} ORDER BY 1, 2"):
        rows[row["city"]].append(row)
    return rows


def _part(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"


def _is_over(count: int, total: int, share: float) -> bool:
    return total >= _ENOUGH and count > share * total


def _feeds(end: Row, row: Row) -> Verdicts:
    feeds = row["feeds"]
    days = f"from {end['first_day']} to {end['last_day']}"
    yield (
        False,
        f"The log has {row['cards']:,} cards in {feeds:,} feeds {days}; {row['with_user'] / feeds:.0%} name a user.",
    )
    if _is_over(row["mixed"], feeds, TOLERATED):
        remedy = "Give each visit its own request_id, log each card's shelf, and count positions on across pages."
        yield True, f"{_part(row['mixed'], feeds)} feeds have two users, or two cards at one position. {remedy}"
    if _is_over(row["headless"], feeds, 0.5):
        remedy = "Log every card that reaches the screen, and not only those that were tapped."
        yield True, f"{_part(row['headless'], feeds)} feeds have no card at position 1. {remedy}"


def _joins(row: Row, feeds: Row) -> Verdicts:
    orders, named, matched = row["orders"], row["with_request"], row["request_found"]
    yield False, f"{_part(row['attributed'], orders)} orders ({row['attributed'] / orders:.0%}) follow a view."
    if named:
        is_broken = _is_over(named - matched, named, 0.1)
        remedy = " Give an order the request_id of the feed that it came from, and log every feed." * is_broken
        yield (
            is_broken,
            f"{_part(matched, named)} orders with a request_id ({matched / named:.0%}) find their card.{remedy}",
        )
    if _is_over(row["early"], matched, 0.05):
        remedy = "Check that both tables' clocks and time zones agree."
        yield True, f"{_part(row['early'], matched)} orders come before the view that they name. {remedy}"
    if _is_over(row["late"], matched, 0.25):
        remedy = "Check both tables' time zones, or raise attribution_minutes under [input]."
        yield True, f"{_part(row['late'], matched)} orders come too long after the view that they name. {remedy}"
    if feeds["feeds"] < _ENOUGH or orders < _ENOUGH:
        return
    if feeds["with_user"] >= _ENOUGH and row["with_user"] >= _ENOUGH and not row["user_found"]:
        yield True, "Nobody who ordered is in the impressions. Write the same user_id in both tables."
    elif not row["attributed"] and not named:
        yield True, "With no order joined to a view, every view counts as a miss. Add request_id to the orders."


def _shares(city: City, experiments: Mapping[str, Experiment], rows: list[Row], newcomers: int) -> Verdicts:
    """Few people see all ten cards, so the plan is worked out for the positions that were on screen."""
    days_served = {row["day"] for row in rows if row["slots"] or row["with_release"]}
    totals = np.zeros(6)
    for row in rows:
        if row["day"] in days_served and (served := _as_served(city, experiments, row)):
            planned = row["cards"] * _planned(served, row["day"])[:, row["position"] - 1]
            totals += row["cards"], row["slots"], row["random_slots"], row["without_propensity"], *planned
    cards, slots, random_slots, without_propensity, slots_due, random_due = totals
    if not cards:
        yield False, "No card of the feed shelf is marked as coming from a release, so exploration is not checked."
        return
    for kind, count, due, must_fill in (
        ("Exploration", slots, slots_due, newcomers >= _ENOUGH),
        ("The random slice", random_slots, random_due, True),
    ):
        told = f"{kind} has {count / cards:.2%} of the first ten cards, against {due / cards:.2%} planned."
        if abs(count - due) <= max(_SHARE_SLACK * due, ndtri(1 - ALARM / 2) * np.sqrt(due) + 2):
            yield False, told
        elif count > due or must_fill:
            yield True, f"{told} Show and log each feed as it is given, and give each visit its own request_id."
        else:
            yield False, f"{told} That is in order if there were too few new restaurants to fill the slots."
    if without_propensity > TOLERATED * slots:
        remedy = "Log each item's `propensity` as the feed gives it."
        yield True, f"{without_propensity:,.0f} exploration slots have no propensity. {remedy}"


def _planned(city: City, day: date) -> Array:
    """At each position, the chance of any slot and of the random one, which comes in the feeds with the most slots."""
    share = city.exploration_share(day)
    slots = round(share * POSITIONS, 9)
    most = max(1, math.ceil(slots))
    random = (
        min(city.exploration.random_share, slots) * slot_chances(most / POSITIONS, city.exploration.first_slot) / most
    )
    return np.stack([slot_chances(share, city.exploration.first_slot), random])


def _as_served(city: City, experiments: Mapping[str, Experiment], row: Row) -> City | None:
    """None for an arm whose plan is not known."""
    if row["experiment"] is None:
        return city
    experiment = experiments.get(row["experiment"])
    if experiment is None or row["arm"] not in experiment.arms:
        return None
    return city.exploring(city.exploration.changed(experiment.arms[row["arm"]].exploration, row["arm"]))


def _random_slice(audit: SlotAudit) -> Verdicts:
    yield from ((True, problem) for problem in audit.problems)
    if audit.slots and not audit.problems:
        told = (
            "are too few to test for uniformity"
            if audit.evenness is None
            else f"look uniform (p = {audit.evenness:.2g})"
        )
        yield False, f"The {audit.slots:,} random slots {told}."


def _arms(row: Row) -> Verdicts:
    name, cards, labelled = row["experiment"], row["cards"], row["labelled"]
    is_unlabelled = _is_over(cards - labelled, cards, 0.05)
    remedy = " Log the feed's `experiment` and `arm` with each card." * is_unlabelled
    yield is_unlabelled, f"{_part(labelled, cards)} users' cards during {name} have an arm.{remedy}"
    if _is_over(row["misplaced"], labelled, TOLERATED):
        remedy = "Check your reader against the test vectors, and never change a running test's arms or weights."
        yield True, f"{_part(row['misplaced'], labelled)} cards of {name} are not in their user's arm. {remedy}"
