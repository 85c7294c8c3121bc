"""Words warnings about the bursts of new accounts that were weighed down. They never name an account."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from firstbite.engines import Engine
from firstbite.gates.queries import fetch_query

_MOST_NAMED = 10


def burst_warnings(engine: Engine) -> Iterator[tuple[str, str]]:
    """Yields each city that has had a burst in the last two days, with its warning."""
    rows = fetch_query(engine, "recent_bursts").to_pylist()
    for city, bursts in groupby(rows, itemgetter("city")):
        lines = ["A burst of new accounts was weighed down. Unless a promotion explains it, ask the fraud team:"]
        largest = sorted(bursts, key=itemgetter("accounts"), reverse=True)
        for burst in largest[:_MOST_NAMED]:
            name = f"{burst['name']} ({burst['restaurant_id']})" if burst["name"] else burst["restaurant_id"]
            deed = "cancelled or rated it badly" if burst["is_hostile"] else "ordered"
            lines.append(f"  {name}: {burst['accounts']:,} new accounts {deed}")
        if len(largest) > _MOST_NAMED:
            lines.append(f"  and {len(largest) - _MOST_NAMED:,} more restaurants")
        yield city, "\n".join(lines)
