"""A release in memory, loaded from files whose checksums have been verified."""

from dataclasses import dataclass
from weakref import WeakValueDictionary

from firstbite.explore.slots import Explorer
from firstbite.explore.starters import Starters
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import MARKET_TABLES, Market
from firstbite.features.people import PEOPLE_TABLES, People, RowsByUser
from firstbite.scorers.model import CityModel, Model
from firstbite.store.files import Files
from firstbite.store.formats import FileRef, Manifest, ModelRef, Newcomers, ReleaseRef, Restaurants, StarterLists, parse
from firstbite.store.parquet import from_parquet
from firstbite.store.releases import read_manifest


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    market: Market
    people: People
    model: CityModel
    starters: Starters
    explorer: Explorer


class ReleaseLoader:
    """Cities share a model and the profiles, so those are loaded once for as long as a release holds them."""

    def __init__(self, files: Files, *, personal: bool = True) -> None:
        self._files, self._personal = files, personal
        self._models: WeakValueDictionary[str, Model] = WeakValueDictionary()
        self._profiles: WeakValueDictionary[str, RowsByUser] = WeakValueDictionary()

    def load(self, release: ReleaseRef) -> Release:
        manifest = read_manifest(self._files, release)
        contents = {
            name: file.read(self._files)
            for name, file in manifest.files.items()
            if name != "profiles.parquet" and (self._personal or file.path.startswith("public/"))
        }
        restaurants = parse(Restaurants, contents["restaurants.json"], "restaurants.json").restaurants
        names = (*MARKET_TABLES, *(PEOPLE_TABLES if self._personal else ()))
        tables = {name: from_parquet(contents[f"{name}.parquet"]) for name in names}
        market = Market(Catalogue(manifest.city, restaurants), manifest.date, tables)
        people = People(market, self._load_profiles(manifest.files["profiles.parquet"]), tables)
        model = CityModel(self.load_model(manifest.model), market)
        starters = Starters(parse(StarterLists, contents["starters.json"], "starters.json"), market)
        explorer = Explorer(parse(Newcomers, contents["exploration.json"], "exploration.json"), model)
        return Release(manifest, market, people, model, starters, explorer)

    def load_model(self, model: ModelRef) -> Model:
        contents = {name: file.read(self._files) for name, file in model.files.items()}
        return self._models.get(model.model_id) or self._models.setdefault(model.model_id, Model.load(contents))

    def _load_profiles(self, file: FileRef) -> RowsByUser:
        if not self._personal:
            return RowsByUser(None)
        loaded = self._profiles.get(file.sha256)
        return loaded or self._profiles.setdefault(file.sha256, RowsByUser(from_parquet(file.read(self._files))))
