"""A city's sign-ups, visits and orders, by day, by area and by meal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, NamedTuple


class Trade(NamedTuple):
    """A row of sql/metrics/metric_trade.sql, or a sum of rows."""

    signups: int = 0
    visits: int = 0
    settled: int = 0  # The visits whose time for an order is over.
    converted: int = 0
    orders: int = 0
    top_cards: int = 0
    explore_cards: int = 0
    starter_cards: int = 0

    @classmethod
    def sum(cls, parts: Iterable[Trade]) -> Trade:
        return cls._make(map(sum, zip(cls(), *parts, strict=True)))

    @property
    def conversion(self) -> float | None:
        return self.converted / self.settled if self.settled else None


class ByUsers(NamedTuple):
    """Some days' trade, with new and returning users apart."""

    new: Trade = Trade()
    returning: Trade = Trade()

    @classmethod
    def sum(cls, parts: Iterable[ByUsers]) -> ByUsers:
        return cls._make(map(Trade.sum, zip(cls(), *parts, strict=True)))

    @property
    def all(self) -> Trade:
        return Trade.sum(self)

    def conversion_like(self, model: ByUsers) -> Estimate | None:
        """Returns the conversion that these visits would have with the model's mix of new and returning users."""
        mix = mix_weights([part.settled for part in model], [part.settled for part in self])
        if mix is None:
            return None
        parts = [(weight, part) for weight, part in zip(mix, self, strict=True) if weight]
        return Estimate(
            sum(weight * part.converted / part.settled for weight, part in parts),
            1 / sum(weight**2 / part.settled for weight, part in parts),
        )


class Estimate(NamedTuple):
    value: float
    visits: float  # As many unweighted visits as it is worth.


def mix_weights(wanted: list[float], available: list[float]) -> list[float] | None:
    """Returns each group's share of `wanted`, or None if over a tenth of it is in groups with nothing available."""
    matched = [size if other else 0 for size, other in zip(wanted, available, strict=True)]
    return [size / sum(matched) for size in matched] if sum(matched) > 0.9 * sum(wanted) else None


class Ledger:
    """One city's rows of metric_trade. An area with no name, or with too few people, is ""."""

    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self.days: dict[date, ByUsers] = defaultdict(ByUsers)
        self.area_days: dict[str, dict[date, Trade]] = defaultdict(dict)
        self.meals: dict[str, Trade] = {}
        for row in rows:
            trade, day = Trade(*(row[name] for name in Trade._fields)), row["day"]
            if row["area"] is not None:
                self.area_days[row["area"]][day] = trade
            elif day:
                self.days[day] = self.days[day]._replace(**{"new" if row["is_new_user"] else "returning": trade})
            elif row["meal"]:
                self.meals[row["meal"]] = trade

    @property
    def whole(self) -> ByUsers:
        return ByUsers.sum(self.days.values())

    @property
    def total(self) -> Trade:
        return self.whole.all

    def areas(self) -> dict[str, Trade]:
        """Returns each area's trade, with the most orders first and the unnamed area last."""
        totals = {area: Trade.sum(days.values()) for area, days in self.area_days.items()}
        return dict(sorted(totals.items(), key=lambda pair: (not pair[0], -pair[1].orders, pair[0])))
