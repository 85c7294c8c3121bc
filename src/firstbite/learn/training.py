"""One training run: gathers every city's examples, and fits a whole model on them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial

from threadpoolctl import threadpool_limits

from firstbite.aggregate.markets import MarketFitter
from firstbite.config import Settings
from firstbite.engines import Engine
from firstbite.features.catalogue import Catalogue
from firstbite.learn.declared import DeclaredHistory
from firstbite.learn.examples import Batches, Examples, Scene, make_examples, replay
from firstbite.learn.plan import Window, city_weights, examples_of, plan_city, rounds_of
from firstbite.learn.specs import ranker_spec, with_declared
from firstbite.models.blend import fit as blend
from firstbite.models.ranker.score import Ranker, RankerFile
from firstbite.scorers.model import Model
from firstbite.scorers.weights import Weights
from firstbite.store.files import Files

Daily = Mapping[str, Mapping[date, int]]
_THREADS = 2  # More would only wait for the interpreter's lock.


@dataclass(frozen=True)
class TrainingSet:
    scenes: list[Scene]
    train: list[Examples]
    held_out: list[Examples]
    city_weights: dict[str, float]
    fixed_parts: dict[str, Weights]

    @property
    def size(self) -> int:
        """Distinct orders to learn from. The cold copy of a window does not add any."""
        return sum(int(batch.usable.sum()) for batch in self.train if not batch.window.is_cold)

    def is_enough(self, settings: Settings) -> bool:
        return self.size >= settings.training.min_examples and bool(self.held_out)


@dataclass(frozen=True)
class Logs:
    """The clean tables in the engine, and which of their days may be learned from."""

    engine: Engine
    settings: Settings
    catalogues: Mapping[str, Catalogue]
    failed_days: Collection[tuple[str, date]]
    load_impressions: Callable[[date], None]
    fitter: MarketFitter
    store: Files | None = None  # Its releases have the values that declared features had on past days.
    cities_a_round: int = 4

    def replay(self, windows: Sequence[Window]) -> Iterator[Callable[[], tuple[Scene, Batches]]]:
        if windows:
            # A request may come before the window of its order, and has cards on either side of it.
            reach = timedelta(days=1, minutes=self.settings.input.attribution_minutes)
            self.load_impressions(min(window.snapshot.last_day for window in windows) - reach)
            yield from replay(self.engine, windows, self.catalogues, self.failed_days, self.fitter)

    def days(self) -> dict[str, dict[date, int]]:
        """Each city's customers on each day that has some and passed its gate."""
        self.engine.build("learn/daily_orders")
        daily: dict[str, dict[date, int]] = defaultdict(dict)
        for row in self.engine.rows("SELECT * FROM daily_orders ORDER BY ALL"):
            if (row["city"], row["day"]) not in self.failed_days:
                daily[row["city"]][row["day"]] = row["orders"]
        return dict(daily)

    def declared(self, last_day: date) -> DeclaredHistory:
        return DeclaredHistory(sorted(self.settings.features), self.catalogues, self.store, last_day)

    def gather(self, daily: Daily, absent: tuple[str, ...] = ()) -> TrainingSet:
        """Examples from the days in `daily`, as if the `absent` restaurants did not exist."""
        settings, spec = self.settings, ranker_spec(self.settings.models)
        weights = city_weights({city: sum(days.values()) for city, days in daily.items()}, spec)
        windows = [
            replace(window, snapshot=replace(window.snapshot, absent=absent))
            for place, (city, days) in enumerate(daily.items())
            for window in plan_city(
                city,
                days,
                self.catalogues[city].ids,
                examples_of(weights[city], settings.training.max_examples, len(self.catalogues[city])),
                settings.popularity.history_days,
                spec.promotion.held_out_days,
                rounds_of(place, len(daily) / self.cities_a_round, len(self.catalogues[city])),
            )
        ]
        declared = self.declared(max((day for days in daily.values() for day in days), default=date.min))
        gathered = TrainingSet([], [], [], weights, declared.parts())
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(_THREADS) as threads:
            for scene, examples in threads.map(partial(_examples_of, declared), self.replay(windows)):
                gathered.scenes.append(scene)
                (gathered.held_out if scene.window.is_held_out else gathered.train).extend(examples)
        return gathered

    def train(self, daily: Daily, absent: tuple[str, ...] = ()) -> Model:
        return self.fit(self.gather(daily, absent))

    def fit(self, examples: TrainingSet) -> Model:
        """This part of training needs no engine."""
        settings = self.settings
        return fit_model(examples, settings) if examples.is_enough(settings) else untrained_model(settings)


def _examples_of(declared: DeclaredHistory, stage: Callable[[], tuple[Scene, Batches]]) -> tuple[Scene, list[Examples]]:
    scene, batches = stage()
    return scene, [make_examples(scene, request_batch, choices, declared) for request_batch, choices in batches]


def untrained_model(settings: Settings) -> Model:
    """Popularity and distance, with the user's own orders and taps where there are any."""
    if not settings.models.ranker:
        return Model(_blend_alone(), {"blend": blend.Learner([], settings).weights([], {})})
    spec = with_declared(ranker_spec(settings.models), settings)
    priors = {name: prior for name, prior in spec.priors.items() if spec.features[name].model in (None, "cohorts")}
    return Model(Ranker(RankerFile(linear_features=list(priors), shared_weights=list(priors.values()))))


def fit_model(examples: TrainingSet, settings: Settings) -> Model:
    # Only a night that trains waits for LightGBM and scikit-learn to load.
    from firstbite.learn.parts import fit_parts
    from firstbite.models.ranker.fit import fit_ranker

    # Sums that are split among threads round differently, so the model would depend on the number of cores.
    with threadpool_limits(1, "blas"):
        parts, scored = fit_parts(examples.scenes, examples.train, settings, examples.fixed_parts)
        if not settings.models.ranker:
            return Model(_blend_alone(), parts)
        spreads = parts["declared"].facts["spreads"] if settings.features else {}
        spec = with_declared(ranker_spec(settings.models), settings)
        return Model(fit_ranker(scored, examples.city_weights, spec, spreads), parts)


def _blend_alone() -> Ranker:
    return Ranker(RankerFile(linear_features=["blend"], shared_weights=[1]))
