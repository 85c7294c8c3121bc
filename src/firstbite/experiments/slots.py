"""Whether the slots that chance filled were logged truly. The log checker reports it, and replay insists on it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from scipy.special import chdtrc

from firstbite.engines import Engine
from firstbite.features.arrays import Array, numbers

ALARM = 0.001  # The chance of a false alarm in each test of a log.
TOLERATED = 0.01  # The share of rows that may be faulty. No log is perfect.
_LEAST_EXPECTED = 5
_FAULTS = {
    "no_propensity": "have no propensity. Log each item's `propensity` as the feed gives it.",
    "no_candidates": "have no candidates. Log each item's `candidates`; "
    "an `explore` item has them only with log_candidates = true under [exploration].",
    "not_a_candidate": "show a restaurant that is not among their candidates. Log the whole list.",
    "uneven": "are not uniform: their propensity is not one over the number of candidates. Log both unchanged.",
}


@dataclass
class SlotAudit:
    slots: int = 0
    problems: list[str] = field(default_factory=list)
    evenness: float | None = None  # The p-value of an even draw. None with too few random slots to tell.


def audit_slots(engine: Engine, source: str, spans: Iterable[tuple[str, date, date]]) -> dict[str, SlotAudit]:
    """By city, each from its first to its last day. Leaves the slots in `drawn_slots`."""
    columns = {"source": str, "city": str, "first_day": date, "last_day": date}
    engine.put("slot_scope", columns, ((source, *span) for span in spans))
    engine.build("experiments/drawn_slots", "experiments/random_picks")
    counts = engine.rows("SELECT city, fault, count(*) AS slots FROM drawn_slots GROUP BY city, fault ORDER BY 1, 2")
    audits: dict[str, SlotAudit] = defaultdict(SlotAudit)
    for row in counts:
        audits[row["city"]].slots += row["slots"]
    for row in counts:
        audit = audits[row["city"]]
        if row["fault"] and row["slots"] > TOLERATED * audit.slots:
            audit.problems.append(f"{row['slots']:,} of {audit.slots:,} {source} slots {_FAULTS[row['fault']]}")
    for city, rows in engine.split("random_picks", "city").items():
        picks, expected = numbers(rows, "picks"), numbers(rows, "expected")
        audits[city].evenness = chance = evenness(picks, expected)
        if chance is not None and chance < ALARM:
            worst = int(np.argmax((picks - expected) ** 2 / (expected + 1)))
            audits[city].problems.append(
                f"The random slice is not uniform (p = {chance:.1g}): {rows['candidate'][worst]} was picked "
                f"{picks[worst]:,.0f} times, against {expected[worst]:,.0f} expected. "
                "Look for a step that drops or replaces cards after the draw."
            )
    return dict(audits)


def evenness(picks: Array, expected: Array) -> float | None:
    """Pearson's test. Restaurants that were seldom on offer are pooled, since it is unsound on small counts."""
    order = np.argsort(expected, kind="stable")
    cells, room = np.zeros(len(order), int), 0.0
    cell = 0
    for place in order[::-1]:
        cells[place], room = cell, room + expected[place]
        if room >= _LEAST_EXPECTED:
            cell, room = cell + 1, 0.0
    if cell < 2:
        return None
    cells = cells.clip(max=cell - 1)  # What is left over joins the last full cell.
    seen, due = np.bincount(cells, picks), np.bincount(cells, expected)
    return float(chdtrc(cell - 1, ((seen - due) ** 2 / due).sum()))
