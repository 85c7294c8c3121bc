"""The market state: each city's summed views, which a night carries over and brings up to date.

A stored state names the daily facts that are in it. So a new day is added, one that has aged out or failed its gate is
subtracted, and a corrected one is both. With no state that fits, every day is summed, to the same result.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa

from firstbite.engines import Engine, sql_text
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.ledger import CleanDay, Ledger
from firstbite.store.lake.parts import Part, StoredTable, digest, read_chunks, sound_sizes, write_part

_LEDGER = "market"  # An entry's first part is the state, and the others are the facts in it.
_QUERIES = "market/view_days", "market/view_state"
_DAYS = {"city": str, "day": date}
_SCHEMA = pa.schema(
    dict.fromkeys(["city", "area_key", "meal", "restaurant_id", "shelf"], pa.string())
    | dict.fromkeys(["position", "terms"], pa.int32())
    | dict.fromkeys(["cards", "exposure", "fresh", "ordered"], pa.decimal128(18, 6))
)


def sum_views(engine: Engine) -> None:
    """Builds `view_state` from all the days of each snapshot in `horizons`."""
    for name in "carried_days", "dropped_days":
        engine.put(name, _DAYS, [])
    engine.register("carried_views", _SCHEMA.empty_table())
    engine.register("dropped_views", engine.schema("views").empty_table())
    engine.build(*_QUERIES)


@dataclass(frozen=True)
class MarketState:
    store: Files
    views: StoredTable
    forgotten: frozenset[str]

    def roll_forward(self, engine: Engine, skipped_days: Collection[tuple[str, date]]) -> None:
        """Builds `view_state` as `sum_views` does, for one snapshot of each city, and stores it for the next night."""
        horizons = {row["city"]: row for row in engine.rows("SELECT * FROM horizons ORDER BY city")}
        facts = {city: self._facts(horizon, set(skipped_days)) for city, horizon in horizons.items()}
        rules = {city: _rules(horizon) for city, horizon in horizons.items()}
        self._carry_over(engine, facts, rules)
        engine.build(*_QUERIES)

        query = "SELECT h.city, v.* FROM view_state AS v INNER JOIN horizons AS h ON v.snapshot = h.snapshot"
        entries = {
            digest(ascii((rules[city], sorted(facts[city]))).encode()): CleanDay(
                day=horizons[city]["last_day"], checksum=rules[city], parts=[part, *sorted(facts[city])]
            )
            for city, part in engine.map_groups(partial(_write, self.store), query, ["city"])
        }
        if entries:
            Ledger.record(self.store, _LEDGER, {}, entries, self.forgotten)

    def _facts(self, horizon: Mapping[str, Any], skipped_days: Collection[tuple[str, date]]) -> set[Part]:
        return {
            part
            for part in self.views.parts
            if horizon["first_day"] <= part.day <= horizon["last_day"]
            and (horizon["city"], part.day) not in skipped_days
        }

    def _carry_over(self, engine: Engine, facts: Mapping[str, set[Part]], rules: Mapping[str, str]) -> None:
        """Takes for each city the stored state that needs the fewest days changed."""
        stored, sizes = Ledger.read(self.store, _LEDGER).days.values(), sound_sizes(self.store)
        states, kept, dropped = [], list[tuple[str, object]](), list[tuple[str, object]]()
        subtracted: dict[date | None, Part] = {}  # The cities share a day's file, so one version of it can be loaded.
        for city, wanted in facts.items():
            fitting = (entry.parts for entry in stored if entry.checksum == rules[city])
            if not (parts := min(fitting, key=lambda parts: len(wanted.symmetric_difference(parts)), default=None)):
                continue
            state, same, gone = parts[0], wanted.intersection(parts), set(parts[1:]) - wanted
            is_whole = all(sizes.get(part.path) == part.size for part in (state, *gone))
            if is_whole and len(gone) < len(same) and all(subtracted.get(part.day, part) == part for part in gone):
                states.append(state)
                subtracted |= {part.day: part for part in gone}
                kept += [(city, part.day) for part in same]
                dropped += [(city, part.day) for part in gone]
        engine.put("carried_days", _DAYS, kept)
        engine.put("dropped_days", _DAYS, dropped)
        for name, schema, parts in (
            ("carried_views", _SCHEMA, states),
            ("dropped_views", self.views.columns, list(subtracted.values())),
        ):
            engine.load(name, schema, partial(read_chunks, self.store), parts, size=sum(part.rows for part in parts))


def _rules(horizon: Mapping[str, Any]) -> str:
    """Returns a hash of all that a state rests on, apart from its facts."""
    rules = horizon["city"], horizon["half_life"], horizon["base_day"], [*map(sql_text, _QUERIES)]
    return digest(ascii(rules).encode())


def _write(store: Files, rows: pa.Table) -> tuple[str, Part]:
    city = rows["city"][0].as_py()
    return city, write_part(store, f"{FOLDER}/_market", rows.select(_SCHEMA.names).cast(_SCHEMA), city, None)
