"""A release in memory, loaded from files whose checksums have been verified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from firstbite.client.filters import FilterIndex
from firstbite.client.upgrade import upgraded
from firstbite.config import RankBy
from firstbite.errors import StoreError
from firstbite.explore.arms import assign
from firstbite.explore.slots import Explorer
from firstbite.explore.starters import Starters
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.features.people import People, RowsByUser
from firstbite.features.shoppers import Shoppers
from firstbite.features.shortlist import tiers
from firstbite.scorers.model import CityModel, Model
from firstbite.store.files import Files
from firstbite.store.formats import (
    ExperimentPlan,
    FileRef,
    Manifest,
    ModelRef,
    Newcomers,
    ReleaseRef,
    Restaurants,
    StarterLists,
    parse,
)
from firstbite.store.parquet import from_parquet
from firstbite.store.releases import read_manifest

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
    people: People
    model: CityModel
    starters: Starters
    explorer: Explorer
    experiments: Sequence[ExperimentPlan]
    arms: Mapping[tuple[str, str], Treatment]

    def treatment(self, shoppers: Shoppers) -> Treatment:
        """For a batch of one."""
        assigned = assign(self.experiments, shoppers.requests[0].user_id, shoppers.local_times[0].date())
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

    def __init__(self, files: Files, *, personal: bool = True) -> None:
        self._files, self._personal = files, personal
        self._models: WeakValueDictionary[str, Model] = WeakValueDictionary()
        self._profiles: WeakValueDictionary[str, RowsByUser] = WeakValueDictionary()

    def load(self, release: ReleaseRef) -> Release:
        manifest = read_manifest(self._files, release)
        contents = {
            name: self._read(file)
            for name, file in manifest.files.items()
            if name != "profiles.parquet" and (self._personal or file.path.startswith("public/"))
        }
        restaurants = parse(Restaurants, contents["restaurants.json"], "restaurants.json").restaurants
        stored = (name for name in contents if name.endswith(".parquet") and name != "user_lists.parquet")
        tables = {name.removesuffix(".parquet"): from_parquet(contents[name]) for name in stored}
        tables = upgraded(tables) if "hour_lifts" in tables else tables
        market = Market(Catalogue(manifest.city, restaurants), manifest.date, tables)
        people = People(market, self._load_profiles(manifest.files["profiles.parquet"]), tables)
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
        return Release(manifest, market, people, model, starters, explorer, new.experiments, arms)

    def load_model(self, model: ModelRef) -> Model:
        contents = {name: file.read(self._files) for name, file in model.files.items()}
        return self._models.get(model.model_id) or self._models.setdefault(model.model_id, Model.load(contents))

    def _load_profiles(self, file: FileRef) -> RowsByUser:
        if not self._personal:
            return RowsByUser(None)
        loaded = self._profiles.get(file.sha256)
        return loaded or self._profiles.setdefault(file.sha256, RowsByUser(from_parquet(self._read(file))))

    def _read(self, file: FileRef) -> bytes:
        try:
            return file.read(self._files)
        except StoreError as error:
            if file.path.startswith("public/"):
                raise
            raise StoreError(f"{error} To serve without personal/, use Client(store, personal=False).") from error
