"""Gathers every city's examples for one training run."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

from firstbite.config import Settings
from firstbite.engines.duck import Engine
from firstbite.features.catalogue import Catalogue
from firstbite.learn.examples import Examples, replay
from firstbite.learn.plan import city_weights, plan_city
from firstbite.learn.ranker import usable
from firstbite.learn.specs import RankerSpec


@dataclass(frozen=True)
class TrainingSet:
    train: list[Examples]
    held_out: list[Examples]
    city_weights: dict[str, float]

    @property
    def size(self) -> int:
        """Distinct orders to learn from. The cold copies of a window do not add any."""
        return sum(int(usable(batch).sum()) for batch in self.train if not batch.window.is_cold)


def gather(
    engine: Engine,
    settings: Settings,
    spec: RankerSpec,
    catalogues: Mapping[str, Catalogue],
    unsound_days: Collection[tuple[str, date]],
) -> TrainingSet:
    engine.build("learn/daily_orders")
    daily: dict[str, dict[date, int]] = defaultdict(dict)
    for row in engine.rows("SELECT * FROM daily_orders ORDER BY ALL"):
        if (row["city"], row["day"]) not in unsound_days:
            daily[row["city"]][row["day"]] = row["orders"]
    weights = city_weights({city: sum(days.values()) for city, days in daily.items()}, spec)
    windows = [
        window
        for city, days in daily.items()
        for window in plan_city(
            city,
            days,
            catalogues[city].ids,
            round(settings.training.max_examples * weights[city]),
            settings.popularity.history_days,
            spec.promotion.held_out_days,
        )
    ]
    batches = list(replay(engine, windows, catalogues, unsound_days)) if windows else []
    held_out = [batch for batch in batches if batch.window.is_held_out]
    return TrainingSet([batch for batch in batches if not batch.window.is_held_out], held_out, weights)
