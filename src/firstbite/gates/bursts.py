"""Tells of the bursts of new accounts that were weighed down. It names restaurants, and never an account."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from firstbite.engines import Engine


def burst_warnings(engine: Engine) -> Iterator[tuple[str, str]]:
    """Each city that has had a burst in the last two days, with its warning."""
    engine.build("gates/recent_bursts")
    rows = engine.rows("SELECT * FROM recent_bursts ORDER BY city, accounts DESC, restaurant_id")
    for city, bursts in groupby(rows, itemgetter("city")):
        lines = ["A burst of new accounts was weighed down. Unless a promotion explains it, ask the fraud team:"]
        for burst in bursts:
            name = f"{burst['name']} ({burst['restaurant_id']})" if burst["name"] else burst["restaurant_id"]
            deed = "cancelled or rated it badly" if burst["is_hostile"] else "ordered"
            lines.append(f"  {name}: {burst['accounts']:,} new accounts {deed}")
        yield city, "\n".join(lines)
