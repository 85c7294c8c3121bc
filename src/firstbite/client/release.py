"""A release in memory, loaded from files whose checksums have been verified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from firstbite.client.filters import FilterIndex
from firstbite.client.upgrade import upgraded
from firstbite.client.users import CACHE_MB, BucketCache, StoredUsers, without_personal
from firstbite.config import RankBy
from firstbite.errors import StoreError
from firstbite.explore.arms import assign
from firstbite.explore.slots import Explorer
from firstbite.explore.starters import Starters
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import tiers
from firstbite.scorers.model import CityModel, Model
from firstbite.store.files import Files
from firstbite.store.formats import (
    ExperimentPlan,
    Manifest,
    ModelRef,
    Newcomers,
    ReleaseRef,
    Restaurants,
    StarterLists,
    UserBuckets,
    parse,
)
from firstbite.store.parquet import from_parquet
from firstbite.store.releases import read_manifest
from firstbite.store.user_buckets import read_buckets

NEW_DAYS = 30  # As in the metrics.


@dataclass(frozen=True)
class Treatment:
    """How one user's feed is made: in the usual way, or as their arm of an A/B test has it."""

    explorer: Explorer
    ranking: RankBy = "model"
    starter_lists: bool = True
    labels: Mapping[str, str] = field(default_factory=dict)  # For the feed and the log.


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    market: Market
    users: StoredUsers
    model: CityModel
    starters: Starters
    explorer: Explorer
    experiments: Sequence[ExperimentPlan]
    arms: Mapping[tuple[str, str], Treatment]

    def treatment(self, batch: RequestBatch) -> Treatment:
        """For a batch of one."""
        assigned = assign(self.experiments, batch.requests[0].user_id, batch.local_times[0].date())
        return self.arms[assigned] if assigned else Treatment(self.explorer)

    @cached_property
    def filters(self) -> FilterIndex:
        return FilterIndex(self.market.catalogue)

    @cached_property
    def tiers(self) -> Array:
        """Each restaurant's tier: first for anybody, and then for a vegetarian."""
        return tiers(self.market, np.array([False, True]))

    @cached_property
    def new_until(self) -> Array:
        """The moment at which each restaurant stops being new, counted from its listing or the launch if later."""
        catalogue = self.market.catalogue
        launch = datetime.combine(catalogue.city.launch_date, time.min, catalogue.zone).timestamp()
        return np.asarray(np.maximum(catalogue.listed_at, launch) + timedelta(NEW_DAYS).total_seconds())


class ReleaseLoader:
    """Cities share a model and the profiles, so those are loaded once for as long as a release holds them."""

    def __init__(
        self, files: Files, *, personal: bool = True, cache_mb: float = CACHE_MB, preload: bool = False
    ) -> None:
        self._files, self._personal = files, personal
        self._models: WeakValueDictionary[str, Model] = WeakValueDictionary()
        self._cache = BucketCache(files, cache_mb, preload=preload)

    def load(self, release: ReleaseRef) -> Release:
        manifest = read_manifest(self._files, release)
        public = {name: file for name, file in manifest.files.items() if file.path.startswith("public/")}
        contents = {name: file.read(self._files) for name, file in public.items()}
        restaurants = parse(Restaurants, contents["restaurants.json"], "restaurants.json").restaurants
        stored = (name for name in contents if name.endswith(".parquet"))
        tables = {name.removesuffix(".parquet"): from_parquet(contents[name]) for name in stored}
        tables = upgraded(tables) if "hour_lifts" in tables else tables
        market = Market(Catalogue(manifest.city, restaurants), manifest.date, tables)
        users = StoredUsers(market, self._cache, self._buckets(manifest))
        model = CityModel(self.load_model(manifest.model), market)
        starters = Starters(parse(StarterLists, contents["starters.json"], "starters.json"), market)
        new = parse(Newcomers, contents["exploration.json"], "exploration.json")
        arms = {
            (experiment.name, arm.name): Treatment(
                Explorer(manifest.city.exploring(arm.exploration), arm.restaurants, market),
                arm.ranking,
                arm.starter_lists,
                {"experiment": experiment.name, "arm": arm.name},
            )
            for experiment in new.experiments
            for arm in experiment.arms
        }
        explorer = Explorer(manifest.city, new.restaurants, market)
        return Release(manifest, market, users, model, starters, explorer, new.experiments, arms)

    def load_model(self, model: ModelRef) -> Model:
        contents = {name: file.read(self._files) for name, file in model.files.items()}
        return self._models.get(model.model_id) or self._models.setdefault(model.model_id, Model.load(contents))

    def _buckets(self, manifest: Manifest) -> UserBuckets | None:
        try:
            return read_buckets(self._files, manifest) if self._personal else None
        except StoreError as error:
            raise without_personal(error) from error
